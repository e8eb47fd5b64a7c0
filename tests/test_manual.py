"""The examples of the README and the manual run, and print what the pages say they print."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# A block of code, and the block of its output if that follows at once.
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#[^)]*)?\)")

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pages
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for code, shown in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        exec(compile(code, page.name, "exec"), namespace)
        printed = capsys.readouterr().out
        assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), printed


@pages
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []


def test_the_reference_matches_the_docstrings():
    builder = runpy.run_path(str(ROOT / "docs" / "build_api.py"))
    assert builder["page"]() == builder["PAGE"].read_text(encoding="utf-8"), "Run docs/build_api.py"


def test_the_contents_list_every_page():
    contents = ROOT / "docs" / "README.md"
    listed = {contents.parent / link for link in LINK.findall(contents.read_text(encoding="utf-8"))}
    assert set(PAGES) - listed == {ROOT / "README.md", contents}
