"""Install guardjit as a user would, and try it."""

import runpy

from environments import ROOT

if __name__ == "__main__":
    runpy.run_path(str(ROOT / "tests" / "checks" / "install.py"), run_name="__main__")
