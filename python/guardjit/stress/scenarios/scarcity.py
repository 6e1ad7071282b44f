"""Compiling beside huge mappings, with little memory, and after a subinterpreter was refused."""

import mmap
import subprocess
import sys

import numpy as np

import guardjit
from guardjit.stress.footprint import under_sanitizer
from guardjit.stress.scenarios import Run, scenario


def _reserve(size: int) -> tuple[int, mmap.mmap]:
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)
    return np.frombuffer(pages, np.uint8).ctypes.data, pages


@scenario()
def compile_beside_large_data(run: Run) -> None:
    """One free page is left gigabytes from the rest, for a linker to put one section in."""
    x, kept = np.arange(50.0), []
    for _ in range(2):
        (_, hole), (wall, pages) = _reserve(1), _reserve(3 * 2**30)
        kept.append(pages)
        for size in (2**20, 1):
            for _ in range(2000):
                if (gap := _reserve(size))[0] < wall:
                    break
                kept.append(gap[1])
        hole.close()
        gain = run.rng.random()
        scale = guardjit.compile(eval(f"lambda x: x * {gain} + 1.5"), fullgraph=True)
        run.check(scale(x).tolist(), (x * gain + 1.5).tolist())
        run.disturb()


def check_program(run: Run, program: str, what: str) -> None:
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    run.check((done.returncode, done.stderr.decode()), (0, ""), what)


SHORT_OF_MEMORY = """
import resource, guardjit, numpy as np
x = np.arange(50.0)
for k, spare in enumerate({spares}):
    f = guardjit.compile(eval(f"lambda x: np.sqrt(x + {{k}}) / 3"))
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    for limit in (used + spare, resource.RLIM_INFINITY):
        resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
        assert np.array_equal(f(x), f.__wrapped__(x))
    assert guardjit.cache_info(f).compiles == 1
"""


@scenario(alone=True)
def compile_short_of_memory(run: Run) -> None:
    if sys.platform == "linux" and not under_sanitizer():
        spares = [run.rng.randrange(2**20, most * 2**20) for most in (300, 64, 40, 8)]
        check_program(run, SHORT_OF_MEMORY.format(spares=spares), f"with {spares} bytes to spare")


SUBINTERPRETER = """
import importlib.util
{before}
if importlib.util.find_spec("_testcapi"):
    refused = "try: import guardjit\\nexcept ImportError: pass\\nelse: assert False"
    assert importlib.import_module("_testcapi").run_in_subinterp(refused) == 0
import guardjit
assert guardjit.specialize(lambda frame: int)(lambda: None)() == 0
"""


@scenario(alone=True)
def import_in_subinterpreter(run: Run) -> None:
    before = run.rng.choice(["", "import numpy", "import guardjit"])
    check_program(run, SUBINTERPRETER.format(before=before), f"a subinterpreter after {before!r}")
