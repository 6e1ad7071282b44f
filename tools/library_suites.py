"""Run other projects' tests plain and under `auto(after=0)` in strict mode, and compare."""

import runpy

from environments import ROOT

if __name__ == "__main__":
    runpy.run_path(str(ROOT / "tests" / "checks" / "library_suites.py"), run_name="__main__")
