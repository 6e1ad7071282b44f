"""Arenas, outputs and reference counts: none of the planning may be visible to the caller."""

import gc
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import guardjit
from guardjit import _runtime
from oracle import assert_same, check, check_built, whole

M = np.random.default_rng(0).uniform(0.5, 2.0, (40, 40))


def layers(x, w):
    for _ in (1, 2, 3, 4, 5, 6):
        x = np.tanh(x @ w) * 0.5
    return x.sum(axis=1)


def peak_of(function, *args):
    """Of a function that `prepare` compiled, so that no rebuild allocates in the background."""
    tracemalloc.start()
    try:
        function(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_temporaries_share_storage_and_a_warm_call_allocates_only_its_output():
    compiled, x, w = whole(layers), np.ones((500, 64)), np.eye(64)
    guardjit.prepare(compiled, x, w)
    check(compiled, x, w)
    memory = guardjit.cache_entries(compiled)[0].memory
    assert 0 < memory.arena_bytes <= 2 * x.nbytes < memory.unplanned_bytes / 3
    assert peak_of(compiled, x, w) < x.nbytes / 20


def test_an_operand_that_dies_is_overwritten_in_place():
    compiled = whole(lambda m: np.sqrt(m @ m + 1) @ m)
    check(compiled, M)
    assert guardjit.cache_entries(compiled)[0].memory.arena_bytes == M.nbytes


def test_a_loop_reuses_the_arrays_that_it_carries():
    def relax(x, steps):
        for _ in range(steps):
            x = x * 0.5 + 1
        return x

    compiled, x = whole(relax), np.ones(10_000)
    guardjit.prepare(compiled, x, 50)
    check(compiled, x, 50)
    assert peak_of(compiled, x, 500) < 2.5 * x.nbytes


def test_outputs_are_ordinary_arrays():
    compiled = whole(lambda m: (m + 1, (m * 2)[1:]))
    for _ in range(2):
        whole_array, view = compiled(M)
        assert whole_array.flags.owndata and whole_array.base is None
        assert type(view.base) is np.ndarray and view.base.shape == M.shape


def test_storage_that_a_call_has_returned_a_view_of_is_given_up():
    def f(m):
        return np.einsum("ij->ji", m @ m), (m * 3) @ m

    compiled = whole(f)
    kept = [compiled(M * k) for k in range(4)]
    assert_same(kept, [f(M * k) for k in range(4)])


def test_threads_do_not_share_an_arena():
    compiled, w = whole(layers), np.eye(32) * 0.9
    inputs = [np.full((200 + k, 32), k / 10) for k in range(8)] * 10
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda x: compiled(x, w), inputs))
    assert_same(results, [layers(x, w) for x in inputs])


def test_one_huge_call_does_not_pin_its_arena():
    compiled = whole(lambda a, b: (a[:, None] + b)[1:].max() + 1.0, dynamic=True)
    before = _runtime.idle_bytes()
    check(compiled, np.ones(300), np.ones(300))
    assert _runtime.idle_bytes() > before
    compiled(np.ones(4200), np.ones(4200))
    assert guardjit.cache_entries(compiled)[0].memory.arena_bytes > 128 << 20
    assert _runtime.idle_bytes() == before


@pytest.mark.parametrize("length", [2**50, 2**59])
def test_a_failed_allocation_releases_everything(length):
    def f(kept, a):
        early = kept * 2
        kept += 0  # After a write, Python cannot redo the call.
        return early, a * 2

    compiled, kept = whole(f, dynamic=True), np.ones(50)
    check(compiled, kept, np.broadcast_to(1.0, 20))
    huge, count = np.broadcast_to(1.0, length), sys.getrefcount(kept)
    with pytest.raises((MemoryError, ValueError)):
        compiled(kept, huge)
    assert sys.getrefcount(kept) == count
    check(compiled, kept, np.broadcast_to(1.0, 20))


def test_counts_balance_on_every_way_out():
    def f(a, b, label, rounds, index):
        extra = np.partition(a, 0)
        for _ in range(rounds):
            a, b = b, a
            if a[index] > 100:
                return a, a, label
        return extra, b[1:], label

    compiled, label = whole(f), "".join(["la", "bel"])
    a, b = np.arange(20.0), np.arange(20.0) * 50
    compiled(a, b, label, 3, 0)
    gc.collect()
    before = [sys.getrefcount(value) for value in (a, b, label)]
    for rounds, index in [(0, 0), (3, 0), (4, 19)] * 20:
        assert_same(compiled(a, b, label, rounds, index), f(a, b, label, rounds, index))
    with pytest.raises(IndexError):
        compiled(a, b, label, 2, 99)
    gc.collect()
    assert [sys.getrefcount(value) for value in (a, b, label)] == before
    assert compiled(a, b, label, 4, 19)[0] is b


def test_an_array_larger_than_memory_is_left_to_numpy():
    def f(a, n):
        a += 1
        try:
            return np.ones(n).sum() + a
        except MemoryError:
            return a

    compiled = whole(f, dynamic=True)
    for n in (3, 4, 2**50):
        check(compiled, np.ones(9), n)


def test_handlers_see_a_failed_allocation_if_nothing_was_written():
    def f(kept, a):
        early = kept * 2
        try:
            return early, a * 2
        except MemoryError:
            return early, None

    compiled, kept = whole(f, dynamic=True), np.ones(50)
    check(compiled, kept, np.broadcast_to(1.0, 20))
    huge, count = np.broadcast_to(1.0, 2**50), sys.getrefcount(kept)
    assert_same(compiled(kept, huge), (kept * 2, None))
    assert sys.getrefcount(kept) == count


def test_an_outer_product_larger_than_memory_is_left_to_numpy():
    def f(kept, a):
        kept += 1
        try:
            return (a[:, None] * a).sum()
        except MemoryError:
            return None

    compiled, kept = whole(f, dynamic=True), np.zeros(9)
    assert compiled(kept, np.broadcast_to(1.0, 20)) == 400
    assert compiled(kept, np.broadcast_to(1.0, 2**25)) is None
    assert guardjit.cache_info(compiled).hits and (kept == 2).all()


def test_a_huge_temporary_of_zeros_is_fresh_in_each_call():
    def f(start, capacity):
        kept = np.zeros(capacity)
        for place in range(start, capacity, capacity // 7):
            kept[place] += place
        return kept[:: capacity // 7].sum(), kept[start], kept[-1]

    compiled = whole(f)
    for start in (0, 3, 0):
        check(compiled, start, 5_000_000)


def test_a_path_that_the_guards_rule_out_may_have_an_array_of_negative_size():
    def f(a, b, x):
        for _ in range(len(x)):
            a = b
        tail = x[2:]
        np.stack([tail, tail], -1)
        return b + a

    column = np.ones((33, 1), np.complex64)
    check_built(whole(f), lambda: (column, column[::-1], np.arange(33.0)))
