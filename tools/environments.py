"""Builds guardjit into an environment of its own, under build/, for any supported CPython.

Needs only the standard library, a C++ compiler and a way to reach PyPI.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSIONS = ("3.11", "3.12", "3.13", "3.14", "3.15", "3.14t")
SANITIZERS = {"address": "GUARDJIT_SANITIZE", "thread": "GUARDJIT_SANITIZE_THREADS"}

_PRINT_VERSION = (
    "import sys, sysconfig; print('%d.%d' % sys.version_info[:2]"
    " + 't' * bool(sysconfig.get_config_var('Py_GIL_DISABLED')))"
)


def this_version() -> str:
    threading = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
    return f"{sys.version_info.major}.{sys.version_info.minor}{threading}"


def run(*command: object, environment: dict[str, str] | None = None) -> None:
    """Run a command in the project's folder, and exit if it fails."""
    words = [str(word) for word in command]
    if status := subprocess.run(words, cwd=ROOT, env=os.environ | (environment or {})).returncode:
        sys.exit(f"failed with status {status}: {' '.join(words)}")


def find_interpreter(version: str) -> Path:
    """The running interpreter, one on PATH, or one that micromamba gets from conda-forge."""
    if version not in VERSIONS:
        sys.exit(f"guardjit needs CPython {', '.join(VERSIONS)}; this is {version}.")
    if version == this_version():
        return Path(sys.executable)
    for folder in os.get_exec_path():
        if found := shutil.which(f"python{version}", path=folder):
            answer = subprocess.run([found, "-c", _PRINT_VERSION], capture_output=True, text=True)
            if answer.stdout.strip() == version:
                return Path(found)
    prefix = ROOT / "build" / "interpreters" / version
    if not (prefix / "bin" / "python").exists():
        if not shutil.which("micromamba"):
            sys.exit(f"Put python{version} on PATH, or install micromamba to have it fetched.")
        flavour = ["python-freethreading"] if version.endswith("t") else []
        packages = [f"python={version.removesuffix('t')}", *flavour]
        run("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix / "bin" / "python"


def prepare(
    version: str, extras: Sequence[str] = (), sanitizer: str | None = None, werror: bool = False
) -> Path:
    """Bring an environment up to date with the source tree, and give its interpreter."""
    name = f"{version}-{sanitizer}" if sanitizer else version
    home = ROOT / "build" / "environments" / name
    python = home / "bin" / "python"
    print(f"== building guardjit for CPython {name} in {home.relative_to(ROOT)}", flush=True)
    if not (home / "bin" / "pip").exists():
        run(find_interpreter(version), "-m", "venv", home)

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = [*project["build-system"]["requires"], "cmake", "ninja"]
    needed += project["project"]["dependencies"]
    for extra in extras:
        needed += project["project"]["optional-dependencies"][extra]
    install = python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"
    run(*install, *needed)

    # Without isolation the build folder stays valid, so a second run compiles only what changed.
    settings = [f"build-dir={home / 'cmake'}", f"cmake.define.GUARDJIT_WERROR={int(werror)}"]
    if sanitizer:
        settings += [f"cmake.define.{SANITIZERS[sanitizer]}=1", "install.strip=false"]
    flags = ["--no-build-isolation", "--no-deps", "--force-reinstall"]
    flags += [f"--config-settings={setting}" for setting in settings]
    run(*install, *flags, ".", environment={"PATH": f"{home / 'bin'}:{os.environ['PATH']}"})
    return python


def sanitizer_variables(sanitizer: str | None) -> dict[str, str]:
    """What an ordinary CPython needs in order to load extensions built with a sanitizer."""
    if sanitizer is None:
        return {}
    compiler = os.environ.get("CXX", "c++")
    libraries = [
        subprocess.check_output([compiler, f"-print-file-name={name}"], text=True).strip()
        for name in (f"lib{sanitizer[0]}san.so", "libstdc++.so")
    ]
    return {
        "LD_PRELOAD": " ".join(libraries),
        "PYTHONMALLOC": "default" if sanitizer == "thread" else "malloc",
        # CPython frees little at exit. Leaks are found by live_objects() instead.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "TSAN_OPTIONS": f"halt_on_error=1:die_after_fork=0:suppressions={ROOT}/tools/tsan.supp",
    }
