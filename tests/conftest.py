"""Strict mode, an empty cache before every test, a leak check after it, and the quick tier."""

import gc
import itertools
import os
from collections.abc import Iterator

import pytest

# A fault inside the compiler must fail a test, not hide behind a fallback.
os.environ.setdefault("GUARDJIT_STRICT", "1")

import guardjit
from guardjit.compiler.llvm import target
from guardjit.compiler.tiering import clock

_PASSED = pytest.StashKey[bool]()

_QUICK_TESTS = 120
_NEVER_QUICK = {"ecosystem", "tools"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Mark as quick the first case of a fixed number of test functions, from each file in turn.

    So a new file joins the tier by itself, and the tier does not grow with the suite. Tests that
    take `tmp_path` are left out, as most of them start a process.
    """
    files: dict[object, dict[str, pytest.Function]] = {}
    for item in items:
        if item.path.parent.name not in _NEVER_QUICK and "tmp_path" not in item.fixturenames:
            files.setdefault(item.path, {}).setdefault(item.originalname, item)
    turns = itertools.zip_longest(*(functions.values() for functions in files.values()))
    for item in itertools.islice(filter(None, itertools.chain(*turns)), _QUICK_TESTS):
        item.add_marker("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    outcome = yield
    item.stash[_PASSED] = True
    return outcome


@pytest.fixture(autouse=True)
def no_leaks(request: pytest.FixtureRequest) -> Iterator[None]:
    guardjit.reset()
    before = guardjit.live_objects()

    def leaked() -> dict[str, int]:
        extra = {kind: n - before.get(kind, 0) for kind, n in guardjit.live_objects().items()}
        return {kind: count for kind, count in extra.items() if count > 0}

    yield
    guardjit.reset()
    # Collecting is slow, so it waits for a suspect. A freed code object may free a further cycle.
    for _ in range(3):
        if leaked():
            gc.collect()
    # The traceback of a failed test keeps its variables alive.
    if request.node.stash.get(_PASSED, False):
        assert not leaked(), "native objects outlived the test"


@pytest.fixture(params=[128, 256, 512], ids="{}-bit".format)
def each_width(request: pytest.FixtureRequest) -> Iterator[None]:
    """Run a test once for each width of vector that the machine has."""
    if request.param not in (targets := target.runnable()):
        pytest.skip("the processor has no such vectors")
    with target.using(targets[request.param]):
        yield


@pytest.fixture(autouse=True)
def simulated_clock() -> Iterator[None]:
    """Make all timed work look long, so that A/B timing keeps compiled code on any machine."""
    with clock.simulated(step=2_000_000):
        yield
