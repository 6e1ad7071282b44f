"""A kind of object needs only its own class and a handler that makes it."""

import itertools
import re
from collections import deque
from pathlib import Path

import numpy as np
import pytest

import guardjit
from guardjit.compiler.capture.objects import calls, protocol
from guardjit.compiler.capture.objects.index import INDEX
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.state.symbols import record, source_of
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size
from oracle import check, whole

X = np.linspace(-2.0, 3.0, 23)


@pytest.fixture
def counting(monkeypatch):
    """Run the manual's example, which adds `itertools.count()`."""
    INDEX.load_all()  # Or the copy could get entries that the table never does.
    monkeypatch.setattr(calls, "FUNCTIONS", dict(calls.FUNCTIONS))
    page = (Path(__file__).parents[3] / "docs" / "capture.md").read_text()
    blocks = re.findall(r"```text\n(.*?)```", page.partition("### A kind of object")[2], re.S)
    scope = {"IteratorObject": IteratorObject, "Make": Make, "Size": Size, "itertools": itertools}
    exec("\n".join(blocks), scope | {"record": record, "stands_for": calls.stands_for})


def test_a_new_iterator_is_carried_round_a_loop(counting):
    def f(x):
        total = 0.0
        for i in itertools.count():
            total += x[i % len(x)] ** 2
            if total > 500:
                return i, total

    check(whole(f), X)


def test_a_new_iterator_is_merged_and_materialised(counting):
    def f(x):
        counter = itertools.count()
        if x[0] > 0:
            next(counter)
        return x * next(counter), counter

    compiled = whole(f)
    for x, want in [(X, 1), (-X, 2), (X, 1)]:
        product, counter = compiled(x)
        assert next(counter) == want and np.array_equal(product, x * (want - 1))
    assert guardjit.cache_info(compiled)[:4] == (2, 1, 1, 0)


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (lambda x: x * itertools.count()[0], "a subscript"),
        (lambda x: x * len(itertools.count()), "len"),
        (lambda x: x * itertools.count().step, "step"),
    ],
)
def test_what_a_kind_does_not_implement_is_declined(counting, use, reason):
    with pytest.raises(guardjit.Unsupported, match=reason):
        whole(use)(X)


def test_a_new_kind_of_input_reads_under_guards(monkeypatch):
    INDEX.load_all()
    monkeypatch.setattr(protocol, "_BY_TYPE", dict(protocol._BY_TYPE))

    @protocol.represents(deque)
    class DequeObject(PythonObject):
        def truth(self, m, this):
            return source_of(this).guard_key(bool)

    compiled = whole(lambda x, queue: x * 2 if queue else x + 1)
    for queue in (deque(), deque([1]), deque([1, 2])):
        check(compiled, X, queue)
    assert guardjit.cache_info(compiled).compiles == 2
