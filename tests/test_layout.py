"""The shape of the package: imports run one way, and slow libraries wait for first use."""

import ast
import graphlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import fregre

ROOT = Path(fregre.__file__).parent
LAYERS = [
    "errors",
    "arguments",
    "writing",
    "numerics",
    "display",
    "curves",
    "design",
    "core",
    "screening",
    "transfer",
    "archive",
    "results",
    "methods",
    "api",
    "inference",
    "explain",
]
LAYERS += ["datasets", "sklearn", "__init__", "cli", "__main__"]
ONLY_USER = {"tabulate": "display", "matplotlib": "display", "formulaic": "design"}
FOR_ANNOTATIONS = {"matplotlib.axes", "matplotlib.figure"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                yield whole if whole in PATHS else node.module


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def layer(module):
    return [*module.split("."), "__init__"][1]


PATHS = {module_name(path): path for path in ROOT.rglob("*.py")}
IMPORTS = {module: set(imported(path)) for module, path in PATHS.items()}


def test_each_part_imports_only_from_the_parts_above_it():
    for module, names in IMPORTS.items():
        for name in names & PATHS.keys():
            assert LAYERS.index(layer(name)) <= LAYERS.index(layer(module)), (module, name)


def test_there_is_no_cycle():
    inside = {module: names & PATHS.keys() for module, names in IMPORTS.items()}
    assert len(list(graphlib.TopologicalSorter(inside).static_order())) == len(PATHS)


def test_libraries_stay_in_their_parts():
    for module, names in IMPORTS.items():
        for library in {name.partition(".")[0] for name in names - FOR_ANNOTATIONS}:
            assert ONLY_USER.get(library, layer(module)) == layer(module), (module, library)
            assert (library, layer(module)) != ("pandas", "numerics"), module


def test_no_module_shares_a_name_with_a_public_function():
    functions = {name for name in fregre.__all__ if inspect.isfunction(getattr(fregre, name))}
    homes = {getattr(fregre, name).__module__.rpartition(".")[0] for name in functions}
    assert (
        not {f"{home}.{name}" for home in {"fregre", *homes} for name in functions} & PATHS.keys()
    )


@pytest.mark.parametrize(
    "name", [n for n in fregre.__all__ if inspect.isfunction(getattr(fregre, n))]
)
def test_public_functions_have_an_example(name):
    assert ">>>" in getattr(fregre, name).__doc__


def test_slow_libraries_are_not_imported_with_the_package():
    slow = "formulaic statsmodels matplotlib tabulate tqdm dask sklearn scipy.stats scipy.linalg"
    code = f"import sys, fregre; print([m for m in {slow.split()} if m in sys.modules])"
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT.parent, capture_output=True, text=True
    )
    assert result.stdout.strip() == "[]", result.stderr
