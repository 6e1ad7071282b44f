"""Objects and operations that resemble one another, but that Python or NumPy tells apart."""

import collections
import itertools
import os
import types

import numpy as np
import pytest

import guardjit
from oracle import assert_same, check, check_built, partly, whole

X = np.linspace(-2.0, 3.0, 11)
Pair = collections.namedtuple("Pair", "left right")


def check_partly(function, *args):
    """Check a function that may break, and that some of it was compiled."""
    check(partly(function), *args)


class Bits:
    def __or__(self, other):
        return 1

    def __ror__(self, other):
        return 2

    def __rxor__(self, other):
        return 3


def test_xor_is_not_an_in_place_or():
    bits = Bits()
    check(whole(lambda x: x * (3 ^ bits)), X)
    check_partly(lambda x: (np.sqrt(x * x + 1), bits ^ bits), X)


class Aloof(Pair):
    __slots__ = ()
    __array_ufunc__ = None

    def __radd__(self, other):
        return 7


class Ones(Pair):
    __slots__ = ()

    def __array__(self, dtype=None, copy=None):
        return np.ones(3)


def test_a_named_tuple_with_hooks_of_its_own():
    def extend(x, pair):
        items = [1]
        items += pair
        return x * 2, items

    check_partly(lambda x, pair: np.sqrt(x * x + 1) + pair, X[:2], Aloof(1.0, 2.0))
    check_partly(lambda x, pair: np.sqrt(x * x + 1).sum() * np.asarray(pair), X, Ones(1.0, 2.0))
    check(whole(extend), X, Aloof(1.0, 2.0))


def test_keys_that_are_equal_only_without_their_hashes():
    def store(x, table):
        table[x.dtype], table[np.int64(1)], table[1, 2] = 1, 2, 3
        return x * table[1], table.get("float64"), table.get(None), table[1, 2]

    check(whole(store), X, {})


def test_update_stores_each_item_before_it_takes_the_next():
    def number(x):
        table = {}
        table.update(((key, len(table)) for key in "ab"), c=5)
        return x * 2, table

    check(whole(number), X)


def test_unpacking_takes_only_one_item_too_many():
    def counted(x, tally):
        for value in x:
            tally.count += 1
            yield value

    def unpack(x, tally):
        first, second = counted(x, tally)
        return x * first + second

    for size in (2, 4, 11):
        check(whole(unpack), X[:size], types.SimpleNamespace(count=0))


def test_sum_corrects_nothing_after_another_type():
    class Nothing:
        def __radd__(self, other):
            return other

    nothing = Nothing()
    check(whole(lambda x, a: x * sum([a, 1.0, nothing, -a, a, 1.0, -a])), X, 1e100)


@pytest.mark.parametrize("shape", [(), (11,), (2, 2), (20, 3), (3, 0), (2, 3, 1, 5)])
def test_a_loop_over_ndindex_that_writes(shape):
    def ramp(x):
        for index in np.ndindex(x.shape):
            x[index] += sum(index)

    check(whole(ramp), np.ones(shape))


def test_python_takes_over_a_product_of_ranges_where_it_stood():
    def fill(x, n):
        for i, j in itertools.product(range(n, 0, -3), range(1, len(x), 2)):
            try:
                x[j] += 1 / (i - 8)
            except ZeroDivisionError:
                x[0] += j
        return x

    compiled = whole(fill)
    for n in (0, 30, 20):
        check(compiled, X, n)


def test_clip_drops_a_bound_beyond_the_dtype():
    compiled = whole(lambda x, high: np.clip(x, 500.5, high))
    for high in (100, 127, 300):
        check(compiled, np.arange(4, dtype=np.int8), high)


def test_a_long_search_is_left_to_python():
    check_partly(lambda x, n: (np.sqrt(x * x + 1), n in tuple(range(200))), X, 150)


def growing(statement):
    scope = {"np": np}
    exec(
        "def f(x, small):\n"
        "    numbers, rows = [], []\n"
        "    for i in range(len(small)):\n"
        "        numbers.append(i * 4)\n"
        "        rows.append(x * i)\n"
        f"    {statement}\n",
        scope,
    )
    return scope["f"]


@pytest.mark.parametrize(
    "statement",
    [
        "return np.block(rows), np.column_stack(rows), np.array([numbers, numbers])",
        "return np.mean(rows, axis=0), np.dot(numbers, rows), x + rows, np.sqrt(numbers)",
        "return np.ascontiguousarray(numbers, np.int8)",
        "small[:] = numbers",
        "small[:8] = numbers[:8]; return small[numbers[:8]]",
    ],
)
def test_a_growing_list_that_numpy_takes(statement):
    check(whole(growing(statement)), X, np.zeros(99, np.int8))


@pytest.mark.parametrize(
    "statement",
    [
        "return np.int64(2) * numbers",
        "return pow(numbers, 2)",
        "return np.trim_zeros(numbers)",
        "return np.array([numbers], np.int8)",
        "return np.full(99, numbers, np.int8)",
        "return np.histogramdd(rows[:2], 2)[0]",
        "return np.add(small, 1, numbers)",
        "small[0] = numbers[:1]",
    ],
)
def test_a_growing_list_is_no_array(statement):
    check_partly(growing(statement), X, np.zeros(99, np.int8))


def test_masked_assignment_reads_its_target_as_numpy_does():
    def shift(x, marks):
        x[marks] = x[:3]
        marks[marks[::-1]] = True

    def spread(x, marks, values):
        x[marks] = values

    def overlapping():
        x = np.arange(6.0)
        return x, x % 2 == 0, x[:3]

    check(whole(shift), np.arange(6.0), np.arange(6) % 2 == 0)
    check_built(whole(spread), overlapping)


class Resource:
    def __init__(self, log):
        self.log = log

    def __del__(self):
        self.log.append("released")


def test_a_finaliser_runs_where_its_local_is_dropped():
    def use(x, log):
        y = np.sqrt(x * x + 1)
        first, second = Resource(log), Resource(log)
        y = np.sqrt(y * y + 1)
        del first
        log.append("between")
        second = None
        return y * len(log) + 1, second

    check_partly(use, X, [])


def test_an_initialiser_that_returns_a_value_after_a_break():
    class Wrong:
        def __init__(self, x):
            self.a = x * 2 + 1
            print(end="")
            return self.a * 2 + 1

    check_partly(lambda x: Wrong(np.sqrt(x * x + 1)).a, X)


def test_a_generator_expression_takes_its_iterator_at_once():
    def unused(x, items):
        y = np.sqrt(x * x + 1)
        _ = (item for item in items)
        return y

    check_partly(unused, X, 3)


@pytest.mark.parametrize(
    "number", [np.float32(0.1), np.float32(0.5), np.float64(2**53), np.int64(2**60 + 1), 0.2]
)
def test_a_set_matches_exact_values_where_a_tuple_rounds(number):
    members = frozenset([0.1, 0.5, 2**53 + 1, 2.0**60, 1e300, np.float32(0.2)])
    check(whole(lambda x, item: (x * 2, item in members, item in {0.1, 1e300})), X, number)


@pytest.mark.parametrize("on_heap", [False, True])
@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("order", [iter, reversed])
@pytest.mark.parametrize("added", [(), (7, 8, 9, 10)])
def test_an_iterator_keeps_its_place_past_the_end_of_a_list(on_heap, given, order, added):
    def f(x, items, index):
        if not given:
            items = [1, 2, 3, 4, 5, 6]
        if on_heap:
            items[index] = 0
        rest = order(items)
        x = x * next(rest) + next(rest) * x + next(rest)
        items.pop(), items.pop(), items.pop(), items.pop()
        os.getpid()
        items += added
        return x, list(rest), items

    check_partly(f, X, [1, 2, 3, 4, 5, 6], 1)


@pytest.mark.parametrize("wrap", [lambda key: key, lambda key: (1, key)])
@pytest.mark.parametrize("kind", [float, np.float32, complex])
def test_a_nan_is_a_key_by_its_identity(kind, wrap):
    def look_up(x, table, key):
        return np.sqrt(x * x + 1) * table.get(key, 5)

    def store(x, table, key):
        x = np.sqrt(x * x + 1)
        table[key] = 3
        return x * table[key]

    def add_up(x, table, key):
        return np.sqrt(x * x + 1) * sum(table.values())

    first, second = wrap(kind("nan")), wrap(kind("nan"))
    for function in (look_up, store, add_up):
        compiled = guardjit.compile(function)
        for held, key in itertools.product([first, second], repeat=2):
            mine, plain = {held: 2}, {held: 2}
            assert_same((compiled(X, mine, key), mine), (function(X, plain, key), plain))
        assert guardjit.cache_info(compiled).fallbacks == 0


def test_text_follows_numpys_print_options():
    def f(x, scale):
        return x * 2, repr(np.float64(1.5)), str(np.float32(1 / 3)), {f"{scale!r}": 1}

    compiled = whole(f)
    for legacy in (False, "1.13", "1.25", False):
        with np.printoptions(legacy=legacy):
            check(compiled, X, np.int64(2))
