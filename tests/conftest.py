"""Strict mode, an empty cache before every test, and a leak check after it."""

import gc
import os
from collections.abc import Iterator

import pytest

# A fault inside the compiler must fail a test, not hide behind a fallback.
os.environ.setdefault("GUARDJIT_STRICT", "1")

import guardjit

_PASSED = pytest.StashKey[bool]()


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
