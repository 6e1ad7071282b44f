"""Cross-build guardjit for ARM64 Linux, and run tests on it under QEMU.

    python3 tools/run_arm64_tests.py -- tests/compiler/elementwise -k cast
    python3 tools/run_arm64_tests.py --cpu cortex-a72 --home /tmp/arm64 -- tests/cache -x

Needs Debian 12 or a system like it, with its packages qemu-user and g++-aarch64-linux-gnu. It gets
the system's own ARM64 Python through apt and the wheels through pip, and needs no root.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from environments import ROOT, run

EMULATOR, COMPILER = "qemu-aarch64", "aarch64-linux-gnu-g++"
SYSTEM_PACKAGES = ("python3", "libpython3-dev", "libstdc++6")
WHEEL_PLATFORMS = [f"manylinux_2_{minor}_aarch64" for minor in range(17, 37)]


def unpack_system(home: Path, system: Path) -> None:
    """Fill `system` with ARM64 packages. apt gets a state apart from the host's."""
    state = home / "apt"
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
    }
    apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", *SYSTEM_PACKAGES)
    unfinished = system.with_suffix(".tmp")
    for package in sorted(state.glob("archives/*.deb")):
        run("dpkg", "--extract", package, unfinished)
    unfinished.rename(system)


def write_launcher(system: Path, cpu: str) -> Path:
    """A `python` that starts the emulator. It is also `sys.executable`, so subprocesses work."""
    launcher = system / "usr" / "bin" / "python"
    emulator = shutil.which(EMULATOR)  # A test may empty PATH.
    words = [emulator, "-cpu", cpu, "-L", system, "-0", launcher, launcher.with_name("python3")]
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    launcher.chmod(0o755)
    return launcher


def install_wheels(tools: Path, site: Path, version: str) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = ["pybind11", *project["dependencies"], *project["optional-dependencies"]["test"]]
    record = site / "requirements.txt"
    if record.exists() and record.read_text().splitlines() == needed:
        return
    flags = ["--upgrade", "--only-binary=:all:", f"--target={site}", f"--python-version={version}"]
    flags += [f"--platform={platform}" for platform in WHEEL_PLATFORMS]
    run(tools / "pip", "install", "--quiet", "--disable-pip-version-check", *flags, *needed)
    record.write_text("\n".join(needed))


def build(home: Path, cpu: str) -> Path:
    """Bring the ARM64 system under `home` up to date with the source tree, and give its Python."""
    system, tools = home / "system", home / "tools" / "bin"
    if not system.exists():
        unpack_system(home, system)
    if not (tools / "ninja").exists():
        run(sys.executable, "-m", "venv", tools.parent)
        run(tools / "pip", "install", "--quiet", "--disable-pip-version-check", "cmake", "ninja")
    python = write_launcher(system, cpu)
    [headers] = system.glob("usr/include/python3.*")
    site = system / "usr" / "lib" / "python3" / "dist-packages"
    install_wheels(tools, site, headers.name.removeprefix("python"))

    # A CMake folder belongs to one source tree, and `home` may serve several.
    folder = home / "cmake" / ROOT.relative_to(ROOT.anchor)
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_MAKE_PROGRAM": tools / "ninja",
        "CMAKE_CXX_COMPILER": COMPILER,
        "CMAKE_CXX_FLAGS": f"-idirafter {shlex.quote(str(headers.parent))}",
        "CMAKE_CROSSCOMPILING_EMULATOR": "env",
        "Python_EXECUTABLE": python,
        "Python_INCLUDE_DIR": headers,
        "Python_NumPy_INCLUDE_DIR": site / "numpy" / "_core" / "include",
        "pybind11_DIR": site / "pybind11" / "share" / "cmake" / "pybind11",
        "PYBIND11_USE_CROSSCOMPILING": "OFF",
    }
    flags = [f"-D{name}={value}" for name, value in settings.items()]
    run(tools / "cmake", "--log-level=WARNING", "-S", ROOT, "-B", folder, "-G", "Ninja", *flags)
    run(tools / "cmake", "--build", folder, "--", "--quiet")
    shutil.rmtree(site / "guardjit", ignore_errors=True)
    shutil.copytree(
        ROOT / "python" / "guardjit", site / "guardjit", ignore=shutil.ignore_patterns("*.so")
    )
    run(tools / "cmake", "--install", folder, "--prefix", site)
    return python


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="Arguments after -- go to pytest.",
    )
    parser.add_argument("--cpu", default="neoverse-n1", help=f"see {EMULATOR} -cpu help")
    parser.add_argument(
        "--home", type=Path, default=ROOT / "build" / "arm64", help="for downloads and the build"
    )
    parser.add_argument("pytest_arguments", nargs="*", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if missing := [name for name in ("apt-get", EMULATOR, COMPILER) if not shutil.which(name)]:
        parser.error(f"not on PATH: {', '.join(missing)}; --help says what is needed")
    python = build(options.home.resolve(), options.cpu)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    command = [python, "-m", "pytest", "-q", *options.pytest_arguments]
    return subprocess.run(command, env=variables).returncode


if __name__ == "__main__":
    sys.exit(main())
