"""Compiling survives a process that is full of data, and one that is short of memory."""

import os
import sys

import pytest

from oracle import run_script

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or "san.so" in os.environ.get("LD_PRELOAD", ""),
    reason="needs Linux's limits on memory, which a sanitizer exceeds",
)

LIMITS = """
    import resource, sys, threading, guardjit, numpy as np
    def limit(megabytes, kind="AS"):
        pages = int(open("/proc/self/statm").read().split()[0 if kind == "AS" else 5])
        unlimited = resource.RLIM_INFINITY
        most = pages * resource.getpagesize() + (megabytes << 20) if megabytes else unlimited
        resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (most, unlimited))
    def compiles(f):
        x = np.arange(100.0)
        assert np.array_equal(f(x), f.__wrapped__(x))
        return any("define" in entry.dump("llvm") for entry in guardjit.cache_entries(f))
    f = guardjit.compile(lambda x: np.sqrt(x) * 2.5 + 1)
"""


def test_code_is_linked_in_one_piece_however_scattered_the_free_addresses(tmp_path):
    source = """
        import mmap, guardjit, numpy as np
        x, kept = np.arange(100.0), []
        guardjit.compile(lambda x: x * 2 + 1)(x)
        def reserve(size):
            pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)
            return np.frombuffer(pages, np.uint8).ctypes.data, pages
        for k in range(3):
            # Addresses are given out downwards. Leave one free page above 3 GiB, and no other.
            (_, hole), (wall, pages) = reserve(1), reserve(3 << 30)
            kept.append(pages)
            for size in (1 << 20, 1):
                for _ in range(5000):
                    if (gap := reserve(size))[0] < wall:
                        break
                    kept.append(gap)
            hole.close()
            kept.append(guardjit.compile(eval(f"lambda x: x * {k}.25 + 1.5"), fullgraph=True))
            assert kept[-1](x)[4] == 4 * k + 2.5 and guardjit.cache_info(kept[-1]).compiles == 1
    """
    run_script(tmp_path, source)


@pytest.mark.parametrize("kind", ["AS", "DATA"])
def test_a_first_compile_waits_until_there_is_memory(tmp_path, kind):
    source = f"""
    for megabytes in [1, 4, *range(8, 400, 8)]:
        limit(megabytes, {kind!r})
        if compiles(f):
            break
    assert 8 < megabytes < 392 and guardjit.cache_info(f).compiles == 1
    """
    assert run_script(tmp_path, LIMITS + source).stderr == ""


def test_a_later_compile_waits_too_and_old_code_still_runs(tmp_path):
    source = """
    assert compiles(f)
    terms = " + ".join(f"np.floor(x / {k}.5)" for k in range(40))
    g, outcomes = guardjit.compile(eval(f"lambda x: {terms}")), []
    def attempt():
        limit(1)
        outcomes.append(compiles(g))
        limit(40)
        outcomes.append(compiles(g))
        limit(0)
    thread = threading.Thread(target=attempt)
    thread.start(), thread.join()
    limit(1)
    assert outcomes == [False, False] and not compiles(g) and compiles(f)
    limit(0)
    assert compiles(g)
    """
    assert run_script(tmp_path, LIMITS + source).stderr == ""


def test_calls_do_not_capture_again_while_llvm_cannot_be_loaded(tmp_path):
    source = """
    from unittest import mock
    from guardjit.compiler import driver
    limit(100)
    with mock.patch.object(driver, "capture", wraps=driver.capture) as capture:
        assert not any(compiles(f) for _ in range(20))
    assert capture.call_count == 1 and "llvmlite.binding" not in sys.modules
    """
    run_script(tmp_path, LIMITS + source)
