"""Install guardjit as a user would, into clean environments outside the checkout, and try it.

python3 tools/check_install.py          one C++ build: uv makes the sdist, and a wheel from it
python3 tools/check_install.py --all    each of wheel, sdist and git URL with each of pip and uv

Needs only the standard library, git, a C++ compiler and a way to reach PyPI.
"""

import argparse
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SDIST_TOP = {"CMakeLists.txt", "pyproject.toml", "README.md", "PKG-INFO"}
SDIST_TOP |= {".clang-format", ".gitignore", "python", "cpp", "tests", "tools", "docs"}
DEPENDENT_ON_NUMPY = [
    ROOT / "tests/compiler" / name for name in ("lowering", "elementwise", "codegen")
]
TYPED_PROGRAM = """
import guardjit
@guardjit.compile(fastmath=True)
def scale(x: float, *, by: int = 2) -> str: return ""
reveal_type(scale)
"""


def require(condition: object, fault: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {fault}")


class Workshop:
    """A temporary folder with the tools in one environment, and a new one for each install."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tools = folder / "tools" / "bin"
        self.run(sys.executable, "-m", "venv", self.tools.parent)
        self.run(self.tools / "pip", "install", "uv", "cmake", "ninja", "mypy")

    def run(self, *command: object, fails: bool = False) -> str:
        words = [str(word) for word in command]
        variables = {name: v for name, v in os.environ.items() if not name.startswith("PYTHON")}
        done = subprocess.run(words, cwd=self.folder, env=variables, capture_output=True, text=True)
        output = done.stdout + done.stderr
        require(bool(done.returncode) == fails, f"{' '.join(words)}\n{output}")
        return output

    def install(self, installer: str, kind: str, source: object) -> Path:
        """Install into a new environment, run the demo there, and give its interpreter."""
        python = self.folder / f"{kind}-{installer}" / "bin" / "python"
        if installer == "pip":
            self.run(sys.executable, "-m", "venv", python.parent.parent)
            self.run(python, "-m", "pip", "install", source)
        else:
            self.run(self.tools / "uv", "venv", "--python", sys.executable, python.parent.parent)
            self.add(python, source)
        demo = self.run(python, "-m", "guardjit", "demo")
        require("same bits" in demo and "Warning" not in demo, f"the demo printed\n{demo}")
        print(f"ok: {installer} installs the {kind}, and the demo runs", flush=True)
        return python

    def add(self, python: Path, *requirements: object) -> None:
        self.run(self.tools / "uv", "pip", "install", "--python", python, *requirements)


def check_contents(sdist: Path, wheel: Path) -> None:
    with tarfile.open(sdist) as archive:
        sources = {name.partition("/")[2] for name in archive.getnames()} - {""}
    stray = {name for name in sources if name.split("/")[0] not in SDIST_TOP}
    stray |= {name for name in sources if name.endswith((".so", ".pyc", ".tmp"))}
    require(not stray, f"the sdist holds {sorted(stray)}")

    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    found = sorted(re.sub(r"\.cpython-.*\.so$", ".so", n) for n in names if ".dist-info/" not in n)
    wanted = {
        name.removeprefix("python/")
        for name in sources
        if name.startswith("python/") and name.endswith(".py")
    }
    wanted |= {f"guardjit/{stem}.{end}" for stem in ("_cache", "_runtime") for end in ("so", "pyi")}
    wanted.add("guardjit/py.typed")
    require(found == sorted(wanted), f"the wheel lacks or adds {sorted(wanted ^ set(found))}")
    print(f"ok: the wheel has {len(found)} files in {wheel.stat().st_size / 1e6:.1f} MB")


def check_types(shop: Workshop, python: Path) -> None:
    flags = ["--strict", "--config-file=", f"--python-executable={python}"]
    shown = shop.run(shop.tools / "mypy", *flags, "-c", TYPED_PROGRAM).replace("builtins.", "")
    require("def (x: float, *, by: int =) -> str" in shown, f"mypy printed\n{shown}")
    print("ok: mypy sees a decorated function's own signature")


def check_refusals(shop: Workshop) -> None:
    """An unsupported system is told so before anything looks for a C++ compiler."""
    for system, processor in [("Windows", "AMD64"), ("Linux", "s390x")]:
        shown = shop.run(
            *(shop.tools / "cmake", "-S", ROOT, "-B", system, "-G", "Ninja"),
            f"-DCMAKE_MAKE_PROGRAM={shop.tools / 'ninja'}",
            f"-DCMAKE_SYSTEM_NAME={system}",
            f"-DCMAKE_SYSTEM_PROCESSOR={processor}",
            fails=True,
        )
        clear = shown.count("CMake Error") == 1 and "guardjit needs" in shown
        require(clear and "CXX" not in shown, f"{system} on {processor} is told\n{shown}")
    print("ok: an unsupported system or processor gets one sentence")


def check_wrong_python(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if name.endswith("/METADATA")]
        metadata = archive.read(name).decode()
    stated = re.search(r"^Requires-Python: (.*)$", metadata, re.MULTILINE)
    bounds = set(stated[1].replace(" ", "").split(",")) if stated else set()
    require(bounds == set(PROJECT["requires-python"].split(",")), "no Requires-Python to refuse by")
    print("ok: installers are told which Pythons to refuse")


def check_oldest_numpy(shop: Workshop, python: Path) -> None:
    oldest = re.search(r"numpy>=([\d.]+)", " ".join(PROJECT["dependencies"]))
    assert oldest, "pyproject.toml names the oldest NumPy"
    shop.add(python, f"numpy=={oldest[1]}", *PROJECT["optional-dependencies"]["test"])
    shown = shop.run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *DEPENDENT_ON_NUMPY)
    print(f"ok: the wheel on NumPy {oldest[1]}: {shown.splitlines()[-1]}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--all", action="store_true", help="five C++ builds instead of one")
    everything = parser.parse_args().all
    require((ROOT / ".git").exists(), "the git URL needs a git checkout")
    with tempfile.TemporaryDirectory(prefix="guardjit-install-") as folder:
        shop = Workshop(Path(folder))
        check_refusals(shop)
        # uv builds the wheel from the sdist, so the sdist is known to hold all that a build needs.
        shop.run(shop.tools / "uv", "build", "--python", sys.executable, "-o", "dist", ROOT)
        [sdist], [wheel] = (shop.folder.glob(f"dist/*.{end}") for end in ("tar.gz", "whl"))
        check_contents(sdist, wheel)
        check_wrong_python(wheel)
        check_types(shop, shop.install("pip", "wheel", wheel))
        spare = shop.install("uv", "wheel", wheel)
        if everything:
            url = f"git+{ROOT.as_uri()}"
            shop.install("pip", "git-url", url)
            shop.install("uv", "git-url", url)
            shop.install("pip", "sdist", sdist)
            shop.install("uv", "sdist", sdist)
        check_oldest_numpy(shop, spare)


if __name__ == "__main__":
    main()
