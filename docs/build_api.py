"""Writes api.md from the docstrings. Run it after changing one: python docs/build_api.py"""

import inspect
import re
from collections import ChainMap
from pathlib import Path

import fregre
from fregre.sklearn import FregreClassifier, FregreRegressor

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Curves": [getattr(fregre, name) for name in fregre.curves.__all__],
    "Fits": [
        fregre.fpc,
        fregre.pls,
        fregre.smooth,
        *(getattr(fregre, name) for name in fregre.api.__all__),
    ],
    "Intervals and diagnostics": [getattr(fregre, name) for name in fregre.inference.__all__],
    "Explainers": [getattr(fregre, name) for name in fregre.explain.__all__],
    "Data sets and scikit-learn": [
        fregre.datasets.load_nir,
        fregre.datasets.load_tecator,
        FregreRegressor,
        FregreClassifier,
    ],
}


def call(function):
    """The signature without annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{function.__name__}{inspect.Signature(bare)}"


def markdown(docstring):
    """A numpydoc docstring as Markdown."""
    summary, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring), flags=re.M)
    blocks = [summary.strip()]
    for heading, body in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
        if heading == "Examples":
            blocks.append(f"```pycon\n{body}\n```")
            continue
        items = []
        for entry in re.split(r"\n(?=\S)", body):
            head, _, text = entry.partition("\n")
            name, _, kind = head.partition(" : ")
            described = f"`{name}`" + (f" ({kind})" if kind else "")
            items.append(f"- {described}" + (f": {' '.join(text.split())}" if text else ""))
        blocks += [f"**{heading}**", "\n".join(items)]
    return re.sub(r"(?<!`)``(?!`)", "`", "\n\n".join(blocks))


def entries(item):
    """The text of a function and of its result's class, or of a class and its methods."""
    yield f"### {item.__name__}"
    if not (inspect.isclass(item) and issubclass(item, fregre.FData | fregre.Fit | fregre.Fits)):
        yield f"`{call(item)}`"
    yield markdown(item.__doc__)
    if inspect.isclass(item):
        inherited = [
            vars(kind)
            for kind in item.__mro__[::-1]
            if kind.__module__.startswith("fregre.results")
        ]
        for name, method in ChainMap(vars(item), *inherited[::-1]).items():
            if inspect.isfunction(method) and method.__doc__ and not name.startswith("_"):
                yield from (f"#### {item.__name__}.{name}", f"`{call(method)}`")
                yield markdown(method.__doc__)


def result_classes(items):
    """The classes of results that document their own fields."""
    returned = (
        inspect.signature(item).return_annotation for item in filter(inspect.isfunction, items)
    )
    return [
        kind
        for kind in dict.fromkeys(filter(inspect.isclass, returned))
        if kind.__module__.startswith("fregre.")
        and kind.__name__ not in fregre.__all__
        and "Attributes" in kind.__doc__
    ]


def page():
    blocks = ["# API reference", "Built from the docstrings by `python docs/build_api.py`."]
    for title, items in SECTIONS.items():
        names = ", ".join(f"[{item.__name__}](#{item.__name__.lower()})" for item in items)
        blocks.append(f"**{title}:** {names}")
    for title, items in SECTIONS.items():
        blocks.append(f"## {title}")
        for item in items:
            blocks += entries(item)
        for kind in result_classes(items):
            blocks += [f"### {kind.__name__}", markdown(kind.__doc__)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
