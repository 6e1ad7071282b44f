"""Check the format, style and types of the source. Needs the `lint` extra in this environment."""

import argparse
import subprocess
import sys
import sysconfig
from pathlib import Path

from environments import ROOT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format, and mend what ruff can")
    fix = parser.parse_args().fix
    cpp = [
        file
        for folder in ("cpp", "tests", "tools")
        for file in sorted((ROOT / folder).rglob("*"))
        if file.suffix in (".cpp", ".h")
    ]
    commands = [
        ["ruff", "check", "--fix" if fix else "--no-fix"],
        ["ruff", "format", *([] if fix else ["--check"])],
        ["mypy"],
        ["clang-format", *(["-i"] if fix else ["--dry-run", "--Werror"]), *cpp],
    ]
    programs = Path(sysconfig.get_path("scripts"))
    if missing := sorted({name for name, *_ in commands if not (programs / name).exists()}):
        parser.error(f"this environment lacks some tools: pip install {' '.join(missing)}")
    runs = [subprocess.run([programs / name, *words], cwd=ROOT) for name, *words in commands]
    return int(any(run.returncode for run in runs))


if __name__ == "__main__":
    sys.exit(main())
