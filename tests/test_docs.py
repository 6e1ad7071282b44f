"""The manual's examples run, and its links lead somewhere."""

import importlib.util
import re
from pathlib import Path

import pytest

import guardjit
from oracle import run_script

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """A fragment that cannot run is fenced as `py`."""
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    if "\nimport numba\n" in page.read_text() and not importlib.util.find_spec("numba"):
        pytest.skip("Numba is not installed")
    assert run_script(tmp_path, "\n".join(examples(page))).stderr == ""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]+\.\w+|(?=#))(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if page.name not in PAGES[0].read_text()] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in guardjit.__all__ if f"`{name}" not in reference] == []
