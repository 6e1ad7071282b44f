"""Loops and branches are captured whole, and mean what Python means."""

import itertools
import math

import numpy as np
import pytest

import guardjit
from oracle import check, check_built, partly, run_script, whole

X = np.linspace(-2.0, 3.0, 23)
CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def swapped_numbers(x, n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a, b


@case
def swapped_arrays(x, n):
    now, before = x, x * 2
    for _ in range(n):
        before[1:] = now[:-1] + 1
        now, before = before, now
    return now, before


@case
def every_step(x, n):
    total = 0
    for i in range(n, -3, -2):
        total += i
    for i in range(1, n, 3):
        total += i * i
    for i in range(0, 20, n + 1 if n >= 0 else 1):
        total ^= i
    for i in reversed(range(2, n, 4)):
        total = total * 2 + i
    for i in reversed(range(len(x))):
        total += x[i] * i
    return total


@case
def enumerated_and_zipped(x, n):
    out = np.zeros(len(x))
    for i, (a, b) in enumerate(zip(x, reversed(x[1:]), strict=False), 1):
        out[i] = a * b + n
    for i, value in enumerate(x):
        out[i] += value
    for k, value in zip(range(n), x, strict=False):
        out[k] -= value
    return out


@case
def rows(x, n):
    m = np.outer(x, x[:3])
    total = np.zeros(3)
    for row in m:
        row *= 2
        total = total + row
    for a, b, c in m:
        total[0] += a * b - c
    return m, total


@case
def while_with_everything(x, n):
    i, total = 0, 0.0
    while i < n:
        i += 1
        if i % 3 == 0:
            continue
        if total > 30:
            break
        total += i
    else:
        total = -total
    return i, total


@case
def forever(x, n):
    while True:
        x = x * 0.5
        n -= 1
        if n < 0:
            return x, n


@case
def early_return_from_a_nest(x, n):
    for i in range(len(x)):
        for j in range(i):
            if x[i] - x[j] > n:
                return i, j
    return None


@case
def accumulators_that_change_type(x, n):
    low = high = 0
    count = 0.0
    for value in x:
        if value < n - 2:
            low += value
        elif value > 2:
            high += value
        else:
            count += 1
    return low, high, count


@case
def many_accumulators(x, n):
    a = b = c = d = e = f = 0.0
    for value in x:
        if value < -1:
            a += value
        if value < 0:
            b += value
        if value > n:
            c += value
        if value > 1:
            d += value
        if value > 2:
            e += value
        if value > 9:
            f += value
    return a, b, c, d, e, f


@case
def best_so_far(x, n):
    best = None
    for i in range(n):
        if best is None or x[i] ** 2 < x[best] ** 2:
            best = i
    return best


@case
def mixed_extremes(x, n):
    total = 0.0
    for value in x:
        total += max(value, 0.0) + min(n, value, 1.5)
    return total, max(x[0], 0), min(x[0], 0)


@case
def shrinking_array(x, n):
    for _ in range(n):
        x = x[1:] - x[:-1]
    return x


@case
def growing_array(x, n):
    out = x[:2]
    for k in range(n):
        out = np.concatenate([out, x[k : k + 2]])
    return out


@case
def tuple_state(x, n):
    state = (0, x)
    for _ in range(n):
        state = (state[0] + 1, state[1] * 0.5)
    return state


@case
def dict_state(x, n):
    state = {"count": 0, "sum": x * 0}
    for i in range(n):
        state["count"] += 1
        state["sum"] = state["sum"] + x * i
    return state


@case
def flag(x, n):
    found = False
    for value in x:
        if value > n:
            found = True
    return "yes" if found else "no"


@case
def helper_with_a_loop_and_returns(x, n):
    def first_above(limit):
        for i in range(len(x)):
            if x[i] > limit:
                return i
        return -1

    total = 0
    for k in range(n):
        total += first_above(k)
    return total


@case
def counter_in_a_cell(x, n):
    calls = 0

    def bump(value):
        nonlocal calls
        calls += 1
        return value * calls

    total = 0.0
    for value in x[:n]:
        total += bump(value)
    return total, calls


@case
def unrolled_with_data_exits(x, n):
    for k, limit in enumerate((2.5, 1.0, -1.0)):  # noqa: B007
        if x[n] < -1.5:
            continue
        if x[n] > limit:
            break
    else:
        k = -1
    return k


@case
def short_circuits(x, n):
    a = n > 2 and x[0] < 0 or not n
    b = 0 <= n < 7 != n
    return a, b, n or "none", (x[1] if n % 2 else x[2])


@case
def list_that_grows(x, n):
    out = []
    for i in range(n):
        out.append(x[i] * 2)
    return out, len(out)


@case
def trajectory(x, n):
    path = [x]
    for _ in range(n):
        path.append(path[-1] * 0.5 + 1)
    return np.array(path)


@case
def list_into_arithmetic(x, n):
    out = [v * n for v in x]
    return np.array(out) * x + out, np.mean(out), np.concatenate([x[:i] for i in range(n + 1)])


@case
def filtered_comprehension(x, n):
    return [(i, v) for i, v in enumerate(x) if v > n - 3]


@case
def table_in_a_list(x, n):
    ways = [1] + [0] * max(n, 0)
    for coin in (1, 2, 5):
        for amount in range(coin, n + 1):
            ways[amount] += ways[amount - coin]
    return ways


@case
def list_as_a_stack(x, n):
    stack, total = [n], 0
    while stack:
        top = stack.pop()
        total += 1
        if top > 1:
            stack.append(top - 1)
            stack.append(top - 2)
    return total


@case
def records_in_a_growing_list(x, n):
    history = []
    for i in range(n):
        history.append({"step": i, "pair": [x[i], i]})
    return history


@case
def tuple_by_run_time_index(x, n):
    weights, total = (0.5, 0.25, 2.0), 0.0
    for i in range(n):
        total += weights[i % 3] * x[i]
    return total


@case
def functions_by_index(x, n):
    stages = [np.sin, np.cos, abs, np.tanh, np.negative, np.square]
    for i in range(len(stages)):
        x = stages[i](x)
    return x


@case
def generator_sums(x, n):
    return (
        sum(x[i] * i for i in range(n)),
        sum(v for v in x if v > 0),
        sum(math.sin(i) * 1e15 + 0.1 for i in range(n)),
        sum(i * j for i in range(n) for j in range(i)),
    )


@case
def generator_searches(x, n):
    return (
        any(v > n for v in x),
        all(v < n for v in x),
        max(abs(v) for v in x),
        min((i * i - 4 * i for i in range(n)), default=None),
        next((i for i in range(len(x)) if x[i] > n), -1),
        list(i * 2 for i in range(n)),  # noqa: C400
    )


@case
def generator_function(x, n):
    def halves(value):
        for _ in range(n):
            value = value / 2
            yield value

    total = x * 0
    for k, part in enumerate(halves(x)):
        total = total + part * k
    return total


@case
def product_of_ranges(x, n):
    total = 0
    for i, j in itertools.product(range(n), range(3)):
        total += i * j
    return total


@case
def validated(x, n):
    assert len(x) > 0 and x[0] < 100, f"bad start {x[0]}"
    if n > 5:
        raise ValueError(f"{n} is too many")
    return x * n


@case
def deleted_in_the_loop(x, n):
    for i in range(n):
        scratch = x * i
        x = scratch + 1
        del scratch
    return x


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_is_captured_whole(function):
    compiled = whole(function)
    for n in (7, 0, 1, 2, 11):
        check(compiled, X, n)


def test_the_graph_does_not_grow_with_the_trip_count():
    def f(x, steps):
        for _ in range(steps):
            x = x * 0.5 + 1
        return x

    compiled = whole(f)
    for steps in (2_000, 0, 1, -3):
        check(compiled, np.ones(4), steps)
    (entry,) = guardjit.cache_entries(compiled)
    assert len(entry.dump("graph").splitlines()) < 60


def test_neighbours_of_a_counter_need_no_index_check():
    def f(a):
        n = len(a)
        for i in range(1, n - 1):
            for j in range(i, 0, -1):
                a[i] += a[i + 1] * a[j - 1] - a[i - j] + a[n - 1 - j]

    compiled = whole(f)
    check(compiled, np.linspace(0.0, 0.1, 20))
    assert "out-of-range" not in guardjit.cache_entries(compiled)[0].dump("graph")


@pytest.mark.parametrize("offset", [-25, -24, -23, -1, 0, 1, 2])
def test_an_index_past_the_counter_is_still_checked(offset):
    compiled = whole(eval(f"lambda x: sum(x[i + {offset}] for i in range(1, len(x) - 1))"))
    check(compiled, X)


def test_python_integers_do_not_wrap():
    def f(out, n):
        value = 1
        for i in range(n):
            value = value * 3 + i
            out[i] += value % 1000
        return value

    compiled = whole(f)
    for n in (10, 39, 40, 41, 90):
        check(compiled, np.ones(90), n)


def test_a_range_at_the_edge_of_64_bits():
    def f(start, stop, step):
        count = 0
        for _ in range(start, stop, step):
            count += 1
        return count

    compiled, top = whole(f), 2**63 - 1
    for bounds in [(top - 9, top, 4), (top - 3, top, 1), (-top + 5, -top - 1, -4), (0, 9, 0)]:
        check(compiled, *bounds)


def test_an_error_midway_leaves_exactly_the_earlier_writes():
    def f(out, picks, divisors):
        for i in range(len(picks)):
            out[picks[i]] += 12 // int(divisors[i])
        return out

    compiled, ones = whole(f), np.ones(4, int)
    check(compiled, np.zeros(5), np.array([0, 1, -1, 4]), np.array([1, -5, 7, 2]))
    check(compiled, np.zeros(5), np.array([0, 1, 5, 2]), ones)
    check(compiled, np.zeros(5), np.array([0, -6, 1, 2]), ones)
    check(compiled, np.zeros(5), np.array([0, 1, 2, 3]), np.array([1, 2, 0, 4]))


@pytest.mark.parametrize(
    "items", ["x", "reversed(x)", "enumerate(x, 3)", "zip(x, range(99))", "list(x)", "x.tolist()"]
)
def test_an_exit_hands_over_the_iterator_where_it_stood(items):
    scope = {}
    exec(
        f"def f(x):\n big, seen, y = 1, [], x\n for item in {items}:\n"
        "  seen.append(item)\n  y = y * 0.5 + 1\n  big *= 1000\n return big, seen, y",
        scope,
    )
    check(partly(scope["f"]), X)


@pytest.mark.parametrize(
    "items",
    ["x", "reversed(x)", "enumerate(x, 3)", "zip(x, range(len(x)), strict=True)", "range(999)"],
)
def test_a_loop_goes_on_compiled_after_a_rare_break(items):
    scope = {"np": np, "note": guardjit.skip(lambda value: value)}
    exec(
        f"def f(x):\n y, count = x[:5], 0\n for item in {items}:\n  count += 1\n"
        "  y = y * 0.5 + np.array(item).sum()\n  if count % 400 == 0:\n   y, = note((y,))\n"
        " return y",
        scope,
    )
    compiled = guardjit.compile(scope["f"])
    check(compiled, np.arange(999.0))
    hits = [entry.hits for entry in guardjit.cache_entries(compiled)]
    assert len(hits) > 1 and 2 <= sum(hits) < 20


def test_an_iterator_with_a_name_is_advanced_for_all_who_hold_it():
    note = guardjit.skip(lambda items: next(items, None))

    def f(x):
        items, y = iter(x), x[:3]
        for i, value in enumerate(items):
            y = y * 0.5 + value * i
            if i % 5 == 0:
                note(items)
        return y, next(items, None)

    check(partly(f), X)


def test_a_variable_that_changes_type_keeps_pythons_types():
    def f(x):
        total = 0
        for value in x:
            if value > 0:
                total += value
        return total

    compiled = whole(f)
    for x in (np.ones(9, "f4") / 3, -np.ones(9, "f4"), np.ones(0), np.ones(9, np.uint8)):
        check(compiled, x)


def test_a_guarded_division_does_not_warn_and_an_unguarded_one_does():
    def f(out, a, b, careful):
        for i in range(len(a)):
            if not careful or b[i] != 0:
                out[i] = a[i] / b[i]

    compiled = whole(f)
    for careful in (True, False):
        check(compiled, np.zeros(64), np.ones(64), np.arange(64.0) % 5, careful)


def test_loop_else_and_unbound_names():
    def f(x, limit):
        for i in range(len(x)):
            if x[i] > limit:
                break
        else:
            return -i
        return i

    compiled = whole(f)
    for size in (5, 50, 0):
        for limit in (2.0, 99.0):
            check(compiled, np.arange(float(size)), limit)


def test_a_strict_zip_checks_its_lengths():
    def f(a, b):
        total = 0.0
        for left, right in zip(a, b, strict=True):
            total += left * right
        return total

    compiled = whole(f)
    for sizes in [(20, 20), (20, 21), (22, 21)]:
        check(compiled, np.ones(sizes[0]), np.ones(sizes[1]))


def test_a_zip_takes_from_a_shared_iterator_as_python_does():
    def f(x):
        items = iter(x)
        pairs = list(zip(items, range(3), strict=False))
        return pairs, next(items) * 2

    check(partly(f), X)


def test_a_list_that_grows_while_it_is_looped_over():
    def f(x):
        work = [3]
        for item in work:
            if item:
                work.append(item - 1)
        return x * len(work), work

    check(whole(f), X)


def test_a_loop_over_a_long_list_of_numbers_rolls():
    def f(values):
        total = 0
        for value in values:
            total += value * value
        return total

    compiled = whole(f)
    for size in range(20, 30):
        check(compiled, [k / 3 for k in range(size)])
    assert guardjit.cache_info(compiled).compiles == 1
    check(compiled, [0.5] * 20 + [1, np.float32(2)])


def test_a_loop_that_only_shuffles_lists():
    def f(x, n):
        source, target = [1] * n, []
        while source:
            target.append(source.pop())
        return x * target[-1]

    check(partly(f), X, 99)


def test_equal_sizes_from_different_versions_of_a_header():
    def f(a, b, c):
        for i in range(len(b)):
            for _ in range(len(b)):
                if i % 2:
                    c = c + a
                a = c
            c = c + a
        return c

    def build():
        return np.ones((17, 17)), np.ones(17), np.ones((17, 17), int)[::-1, ::-1]

    check_built(whole(f), build)


def test_a_temporary_lives_into_a_branch():
    def f(m, x):
        early = m @ x
        for _ in range(30):
            x = m @ (m @ x)
            if x.sum() > 1e6:
                x = early / x.sum()
        return x

    check(whole(f), np.random.default_rng(0).random((9, 9)), np.ones(9))


def test_a_write_inside_a_generator_loop_happens_once():
    def f(out, x):
        for i, value in ((i, x[i] * 2) for i in range(len(x))):
            out[i] += value
        return out

    check_built(partly(f), lambda: (np.ones(23), X))
    check_built(partly(f), lambda: (np.ones(20), X))


def test_a_loop_sees_a_flag_set_by_another_thread(tmp_path):
    source = """
        import threading, time, types, guardjit
        @guardjit.compile(fullgraph=True)
        def spin(state):
            x = 0.0
            while not state.stop:
                x = x * 0.5 + 1
                if x > 5:
                    state.stop = False
            return x
        state = types.SimpleNamespace(stop=False)
        def stop():
            while not guardjit.cache_info(spin).compiles:
                time.sleep(0.01)
            time.sleep(0.3)
            state.stop = True
        threading.Thread(target=stop).start()
        print(spin(state) == 2.0 and not guardjit.cache_info(spin).fallbacks)
        """
    assert run_script(tmp_path, source, timeout=30).stdout == "True\n"


def test_an_interrupted_loop_has_made_its_stores(tmp_path):
    source = """
        import signal, types, guardjit
        @guardjit.compile(fullgraph=True)
        def spin(state, limit):
            x = 0.0
            while x < limit:
                x = x * 0.5 + 1
                state.trips += 1
        state = types.SimpleNamespace(trips=0)
        spin(state, 1.5)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try: spin(state, 9.0)
        except KeyboardInterrupt:
            print(state.trips > 100 and not guardjit.cache_info(spin).fallbacks)
        """
    assert run_script(tmp_path, source, timeout=30).stdout == "True\n"
