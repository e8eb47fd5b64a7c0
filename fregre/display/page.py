"""Printouts and figures as one HTML page, which needs no other file, no script and no network."""

import re
import warnings
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from io import StringIO
from typing import Any

from fregre.errors import import_extra

_STYLE = """
@page { margin: 16mm; }
body { font: 10.5pt/1.45 system-ui, sans-serif; color: #222; max-width: 60em; margin: 2em auto;
       padding: 0 1em; overflow-wrap: break-word; }
h1 { font-size: 1.7em; margin-bottom: 0.2em; }
h2 { font-size: 1.4em; margin-top: 1.8em; border-bottom: 2px solid #0072b2; }
h3 { font-size: 1.15em; margin: 1.5em 0 0.4em; color: #0072b2; }
h1, h2, h3, p:has(+ table) { break-after: avoid; }
table { border-collapse: collapse; margin: 0.5em 0 1em; font-size: 0.92em;
        font-variant-numeric: tabular-nums; }
th, td { padding: 0.15em 0.5em; border-bottom: 1px solid #ddd; }
th { border-bottom-color: #555; }
td:first-child { overflow-wrap: anywhere; min-width: 4em; }
tr, img, p { break-inside: avoid; }
img { width: 49%; vertical-align: top; margin: 0.5em 0; }
img.wide { display: block; width: 70%; }
@media screen and (max-width: 45em) {
  img, img.wide { width: 100%; }
  table { display: block; overflow-x: auto; }
}
@media print {
  body { max-width: none; margin: 0; padding: 0; font-size: 9.5pt; }
  h2 ~ h2 { break-before: page; }
}
"""
_FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Heading:
    """A heading of level 1, 2 or 3."""

    words: str
    level: int = 3

    def html(self) -> str:
        return f"<h{self.level}>{escape(self.words)}</h{self.level}>"


@dataclass(frozen=True)
class Picture:
    """A figure as SVG, with a description for readers who cannot see it."""

    svg: str
    description: str
    is_wide: bool

    @classmethod
    def of(cls, draw: Callable[..., Any], is_wide: bool = False) -> "Picture":
        """What `draw(ax=...)` draws. No window opens, since pyplot never learns of the figure."""
        size = (6.8 if is_wide else 4.8, 3.6)
        figure = import_extra("matplotlib.figure", "plot").Figure(size, layout="constrained")
        # The browser sets the text, so letters that matplotlib's own font lacks are no problem.
        text_as_text = import_extra("matplotlib", "plot").rc_context({"svg.fonttype": "none"})
        with text_as_text, warnings.catch_warnings(), StringIO() as file:
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            draw(ax=(ax := figure.add_subplot()))
            # With a layout engine in place, saving would draw the whole figure twice.
            figure.get_layout_engine().execute(figure)
            figure.set_layout_engine(None)
            figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
            return cls(_FORBIDDEN_IN_XML.sub("", file.getvalue()), ax.get_title(), is_wide)

    def html(self) -> str:
        source = b64encode(self.svg.encode(errors="replace")).decode()
        look = ' class="wide"' * self.is_wide
        alt = escape(self.description)
        return f'<img{look} alt="{alt}" src="data:image/svg+xml;base64,{source}">'


def page_html(title: str, parts: Sequence[Any]) -> str:
    """A whole page, from headings, pictures and the sections of printouts."""
    body = "\n".join(part.html() for part in [Heading(title, 1), *parts])
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n"
        f"<body>\n{body}\n</body>\n</html>\n"
    )
