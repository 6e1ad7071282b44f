"""Write docs/what-compiles.md from the compiler's own tables."""

import runpy

from environments import ROOT

if __name__ == "__main__":
    runpy.run_path(str(ROOT / "tests" / "checks" / "what_compiles.py"), run_name="__main__")
