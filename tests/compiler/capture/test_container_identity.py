"""Which objects go into containers, and when those that leave them die."""

import collections
import math

import numpy as np
import pytest

import guardjit
from oracle import assert_ran_compiled, check, check_built, partly, whole

Pair = collections.namedtuple("Pair", "first second")


@pytest.mark.parametrize(
    "make", [lambda k: (k, 0.5), lambda k: (k, (k, "a")), lambda k: Pair(k, 1)]
)
def test_a_tuple_is_one_object_wherever_it_is_stored(make):
    def visit(keys):
        seen, order, last = set(), [], None
        for k in keys:
            if (pair := make(k)) not in seen:
                seen.add(pair)
                order.append(pair)
                last = pair
        return seen, order, last

    compiled = whole(visit)
    seen, order, last = compiled([k % 9 for k in range(20)])
    assert order == [make(k) for k in range(9)]
    assert set(map(id, seen)) == set(map(id, order)) and last is order[-1]
    assert_ran_compiled(compiled)


@pytest.mark.parametrize("module", [np, math])
def test_a_named_nan_is_found_again(module):
    def count_missing(values):
        kept = [x if x > 3 else module.nan for x in values]
        return kept.count(module.nan), len(set(kept))

    check(whole(count_missing), [k / 2 for k in range(20)])


NAN_SEARCHES = [
    "if k not in groups: groups[k] = []\n  groups[k].append(1)",
    "k = k * 2, 0\n  if k not in groups: groups[k] = []\n  groups[k].append(1)",
    "counts[k * 2] += 1",
    "counts[k * 2, 0] += 1",
    "k = k * 2; items.append(k); n += k in items; items.remove(k)",
    "k = k * 2; items.append(k); n += items.count(k); items.pop()",
    "k = k * 2; seen.add(k); n += k in seen; seen.discard(k)",
    "if k > 2: k = 2.0\n  counts[1, k] += 1",
    "counts[min(k, 2.0)] += 1",
    "items[0] = k; n += items.index(min(items))",
]


@pytest.mark.parametrize("make", [np.array, list])
@pytest.mark.parametrize("one_in", [3, 200])
@pytest.mark.parametrize("statements", NAN_SEARCHES)
def test_a_nan_that_is_searched_for_is_one_object(statements, one_in, make):
    source = f"def f(values, groups, counts, items, seen, n):\n for k in values:\n  {statements}\n"
    exec(source + " return n, len(groups), len(counts), len(items), len(seen)", names := {})
    values = make([k % 4 + 0.5 if k % one_in != 2 else np.nan for k in range(3000)])
    compiled = guardjit.compile(names["f"])
    for function in (names["f"], compiled, compiled):
        found = function(values, {}, collections.defaultdict(int), [0.25] * 9, {0.25}, 0)
        assert found == names.setdefault("wanted", found)
    assert one_in == 3 or any(
        hasattr(e._callable, "usage") for e in guardjit.cache_entries(compiled)
    )


@pytest.mark.parametrize("store", ["keys[key] = 0", "keys.setdefault(key, 0)", "seen.add(key)"])
def test_a_tuple_that_became_a_key_is_the_one_that_its_variable_holds(store):
    source = f"def f(keys, seen, n):\n for i in range(n):\n  key = i, 2\n  {store}\n return key"
    exec(source, names := {})
    compiled, keys, seen = whole(names["f"]), {}, set()
    key = compiled(keys, seen, 50)
    assert any(key is each for each in (*keys, *seen))
    assert_ran_compiled(compiled)


def test_a_complex_scalar_of_eight_bytes_is_stored():
    def spread(values, out):
        for i in range(len(values)):
            out.append(values[i] * 2)

    check(whole(spread), np.arange(20, dtype=np.complex64) * np.complex64(1j), [])


def test_a_write_to_a_default_factory_is_not_repeated():
    class Tally:
        calls = 0

        def __call__(self):
            self.calls += 1
            return self.calls

    def draw(table, factors):
        for i in range(len(factors)):
            factors[i] = table.default_factory() * factors[i]

    table, factors = collections.defaultdict(Tally()), [1] * 19 + [2**62]
    table.default_factory.calls = 0
    draw = partly(draw)
    draw(table, factors)
    assert (table.default_factory.calls, factors[-1]) == (20, 20 * 2**62)
    assert_ran_compiled(draw)


def test_an_attribute_of_a_counter_hides_its_method():
    def look_up(counts, keys):
        return [counts.get(key, 0) for key in keys]

    def hidden():
        counts = collections.Counter([1])
        counts.get = max
        return counts, list(range(20))

    compiled = partly(look_up)
    check(compiled, collections.Counter([1]), list(range(20)))
    check_built(compiled, hidden)


def test_a_popped_item_keeps_what_it_holds_alive():
    class Noisy:
        def __del__(self):
            log.append(-1)

    def drain(jobs, log):
        while jobs:
            job = jobs.pop()  # noqa: F841
            log.append(len(jobs))

    log, compiled = [], partly(drain)
    compiled([[0.5], [0.5], [Noisy()], *[[0.5] for _ in range(9)]], log)
    assert log[-4:] == [2, -1, 1, 0]
    assert_ran_compiled(compiled)


@pytest.mark.parametrize("clear_at", [-1, 200])
@pytest.mark.parametrize("shift", [0, 17, 32])
def test_a_loop_walks_the_blocks_of_a_deque(shift, clear_at):
    def copy_out(queue, out, clear_at):
        for item in queue:
            out.append(item)
            if item == clear_at:
                queue.clear()

    def build():
        queue = collections.deque(range(288))
        queue.rotate(shift)
        return queue, [], clear_at

    check_built(whole(copy_out), build)


def test_a_finished_iterator_notices_that_its_deque_changes():
    def twice(queue):
        items = iter(queue)
        for _ in items:
            pass
        queue.append(1)
        for item in items:
            return item

    check(whole(twice), collections.deque(range(20)))
