"""The page on what compiles matches the tables that it is written from."""

import runpy
from pathlib import Path

TOOL = Path(__file__).parents[1] / "checks" / "what_compiles.py"


def test_the_page_is_current():
    tool = runpy.run_path(str(TOOL))
    assert tool["PAGE"].read_text() == tool["render"](), "run tools/what_compiles.py"
