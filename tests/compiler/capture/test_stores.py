"""Stores to guarded inputs are made once, in order, and are seen through every alias."""

import copy
import types
from dataclasses import dataclass, field

import numpy as np
import pytest

import guardjit
from oracle import assert_ran_compiled, assert_same, check, check_built, partly, whole

X = np.linspace(-2.0, 3.0, 23)


@dataclass
class State:
    calls: int = 0
    total: float = 0.0
    log: list = field(default_factory=list)


class Slotted:
    __slots__ = ("calls", "total")

    def __init__(self):
        self.calls, self.total = 0, 0.0

    def __eq__(self, other):
        return (self.calls, self.total) == (other.calls, other.total)


@dataclass
class Simulation:
    position: np.ndarray
    velocity: np.ndarray
    time: float = 0.0
    steps: int = 0
    energies: list = field(default_factory=list)

    @property
    def energy(self):
        return 0.5 * float(self.velocity @ self.velocity)

    def step(self, dt):
        self.velocity -= dt * self.position
        self.position = self.position + dt * self.velocity
        self.time += dt
        self.steps += 1

    def run(self, count, dt=0.1):
        for _ in range(count):
            self.step(dt)
            if self.steps % 3 == 0:
                self.energies.append(self.energy)
        return self.time


def module(source):
    made = types.ModuleType("made")
    made.np, made.itself = np, made
    exec(source, vars(made))
    return made


def test_side_effects_need_no_break_and_no_recompile():
    def f(state, x):
        state.calls += 1
        state.total += float((x * x).sum())
        state.log.append(state.calls)
        return x * state.calls + len(state.log) + state.log[-1]

    compiled, mine, plain = whole(f), State(), State()
    for _ in range(40):
        assert_same((compiled(mine, X), mine), (f(plain, X), plain))
    assert guardjit.cache_info(compiled).compiles <= 4
    assert_ran_compiled(compiled)


def test_a_class_with_state_runs_whole():
    compiled = whole(Simulation.run)
    for count in (10, 0, 1):
        check(compiled, Simulation(X.copy(), X * 0), count)


@pytest.mark.parametrize("kind", [State, Slotted])
def test_one_object_under_two_names(kind):
    def f(a, b, x):
        before = b.total
        a.total = 5.0
        b.calls += 1
        for value in x:
            a.calls += 1
            if value > 0:
                b.total += a.total * b.calls
        return before, a.total, b.total

    compiled = whole(f)
    check(compiled, kind(), kind(), X)
    check(compiled, *[kind()] * 2, X)


def test_one_list_or_dict_under_two_names():
    def f(a, b, c, d):
        a.append(1.5)
        b[-1] = 2.5
        b.append(a[-1] + len(a))
        a[0] = b[0] + 1
        c["new"] = d.get("new", 0) + 1
        d["k"] = c["k"] + 1
        return list(a), list(b), dict(c), len(d)

    compiled = whole(f)
    for lists in ([[1.0], [2.0]], [[1.0]] * 2):
        for dicts in ([{"k": 1}, {"k": 2}], [{"k": 1}] * 2):
            check(compiled, *lists, *dicts)


def test_a_list_that_grows_in_a_loop_is_seen_through_its_alias():
    def f(a, b, x):
        for value in x:
            a.append(value * len(b))
        return b[-1], len(b)

    compiled = whole(f)
    check(compiled, [1.0], [2.0], X)
    check(compiled, *[[1.0]] * 2, X)


def test_an_object_and_its_dict():
    def f(state, table, x):
        state.total = 2.0
        first = table["total"]
        table["calls"] = 7
        return x * first * state.calls

    def build(shared):
        state = State()
        return state, vars(state) if shared else {"total": 3.0}, X

    compiled = partly(f)
    for shared in (False, True):
        check_built(compiled, lambda shared=shared: build(shared))


class Renamed(Slotted):
    __slots__ = ()
    amount = Slotted.total


@pytest.mark.parametrize("made", [False, True])
def test_a_slot_under_two_names(made):
    def read_alias(state, x):
        x = np.sqrt(x * x + 1)
        state = Renamed() if made else state
        state.total = 2.0
        return x * state.amount

    def write_alias(state, x):
        x = np.sqrt(x * x + 1)
        state = Renamed() if made else state
        state.amount = 2.0
        return x * state.total

    for function in (read_alias, write_alias):
        compiled = guardjit.compile(function)
        check_built(compiled, lambda: (Renamed(), X))
        assert guardjit.cache_info(compiled).fallbacks == 0


def test_two_objects_that_share_a_dict():
    def f(a, b, x):
        x = np.sqrt(x * x + 1)
        a.total = 2.0
        b.calls += 1
        return x * b.total + a.calls

    def build(shared):
        a, b = State(), State()
        if shared:
            b.__dict__ = a.__dict__
        return a, b, X

    compiled = guardjit.compile(f)
    for shared in (False, True, False):
        check_built(compiled, lambda shared=shared: build(shared))
    assert guardjit.cache_info(compiled).fallbacks == 0


@pytest.mark.parametrize("name", ["total", "itself.total"])
def test_an_object_whose_dict_is_that_of_a_module(name):
    body = f"x = np.sqrt(x * x + 1); state.total = 2.0; return x * {name}"
    mine = module(f"def f(x, state): {body}")
    compiled, state = guardjit.compile(mine.f), State()
    for scope, scale in [({}, 1.0), (vars(mine), 2.0)]:
        state.__dict__, mine.total = scope, 1.0
        assert_same(compiled(X, state), np.sqrt(X * X + 1) * scale)
    assert guardjit.cache_info(compiled).fallbacks == 0


def test_globals_under_every_name():
    source = (
        "COUNT = 0\nclass Tally:\n    seen = 0\n"
        "def peek():\n    return COUNT\n"
        "def f(x, scope, tally):\n"
        "    global COUNT, FRESH\n    COUNT += 1\n    FRESH = itself.COUNT\n"
        "    itself.COUNT += scope['COUNT']\n    scope['COUNT'] += 1\n    Tally.seen += 1\n"
        "    return x * peek() + FRESH + tally.seen\n"
    )
    mine, plain = module(source), module(source)
    compiled = whole(mine.f)
    for _ in range(4):
        assert_same(compiled(X, vars(mine), mine.Tally()), plain.f(X, vars(plain), plain.Tally()))
    assert (mine.COUNT, mine.FRESH, mine.Tally.seen) == (plain.COUNT, plain.FRESH, 4)
    assert_ran_compiled(compiled)


def test_a_cell_shared_by_two_closures():
    def make():
        level = 0.0

        def read():
            return level

        def f(x):
            nonlocal level
            for value in x:
                level = read() * 0.5 + value
            return read()

        return f, read

    (f, read), (plain, _) = make(), make()
    compiled = whole(f)
    for _ in range(3):
        assert_same(compiled(X), plain(X))
    assert_same(read(), plain(X[:0]))
    assert_ran_compiled(compiled)


def test_a_store_on_a_path_not_taken_is_not_made():
    def f(state, x):
        if x[0] > 0:
            state.calls = 1
            state.fresh = 2
        if x[1] > 0:
            state.other = 3
        return x * state.calls

    compiled = whole(f)
    for signs in ([1, 1], [1, -1], [-1, 1], [-1, -1]):
        check(compiled, State(), np.array(signs))


def test_a_class_attribute_is_not_copied_to_the_instance():
    class Counted:
        count = 0

    def f(counted, n):
        for _ in range(n):
            counted.count += 1

    compiled = whole(f)
    for n, want in [(9, {"count": 9}), (0, {})]:
        compiled(counted := Counted(), n)
        assert vars(counted) == want
    assert_ran_compiled(compiled)


def test_new_keys_keep_their_order():
    def f(table, x):
        if x[0] > 0:
            table["a"], table["b"] = 1, 2
        else:
            table["b"], table["a"] = 1, 2
        return x * 2

    compiled = whole(f)
    for sign in (1, -1):
        check(compiled, {}, X * sign)


def test_stores_before_an_error_are_made_and_those_after_are_not():
    def f(state, x, i):
        state.log.append("before")
        for k in range(i):
            state.calls += 1
            x[k] = state.calls
        state.total = 1.0

    compiled = whole(f)
    for i in (3, 30):
        check(compiled, State(), X, i)


def test_handlers_catch_what_compiled_code_raises():
    def f(state, x, i):
        state.log.append("before")
        try:
            return (x * 2)[i]
        except IndexError as error:
            state.log.append(str(error))
            return -1.0
        finally:
            state.calls += 1

    compiled = whole(f)
    for i in (3, -23, 23, -24):
        check(compiled, State(), X, i)


def test_a_property_runs_once_for_each_read():
    class Meter:
        reads = 0

        @property
        def level(self):
            self.reads += 1
            return float(self.reads)

    compiled, meter = whole(lambda m, x: x * m.level + m.level), Meter()
    for call in range(5):
        assert_same(compiled(meter, X), X * (2 * call + 1) + (2 * call + 2))
    assert_ran_compiled(compiled)


def test_a_class_that_watches_its_stores_sees_each():
    @dataclass
    class Watched:
        seen: list

        def __setattr__(self, name, value):
            if name != "seen":
                self.seen.append((name, value))
            super().__setattr__(name, value)

    def f(watched, x):
        watched.level = x[0]
        setattr(watched, "level", watched.level * 2)  # noqa: B010
        return x * watched.level

    check(whole(f), Watched([]), X)


def test_what_is_stored_is_the_same_object():
    def f(state, x):
        state.log = made = [x * 2]
        state.total = made[0]
        made.append(x)
        return made

    compiled = whole(f)
    for _ in range(2):
        result = compiled(state := State(), X)
        assert result is state.log and result[0] is state.total and result[1] is X
    assert_ran_compiled(compiled)


def test_an_object_changed_after_it_joined_a_growing_list():
    def f(x):
        rows, row = [], None
        for value in x:
            row = {"value": value}
            rows.append(row)
            row["double"] = value * 2
        return rows, row

    check(partly(f), X)


def test_nested_lists_indexed_at_run_time():
    def f(grid, n):
        for i in range(1, n):
            for j in range(1, n):
                grid[i][j] = grid[i - 1][j] + grid[i][j - 1]
        return grid[-1][-1]

    grid = [[1] * 12 for _ in range(12)]
    check_built(partly(f), lambda: (copy.deepcopy(grid), 12))


def test_a_key_named_as_a_builtin_does_not_hide_it():
    def f(table, x):
        table["max"] = 1.0
        return max(x[0], x[1]) * x

    check(whole(f), {}, X)


def test_an_array_in_a_growing_list_is_still_the_same_memory():
    def f(x, given, n):
        first = x * 2
        rows = [first]
        for i in range(n):
            rows.append(row := rows[-1] + 1)
            row[0] = i
            before = first[1] + x[1]
            rows[0][1] += 1
            given[i][1] += 1
            rows[-1][2] = first[1] + x[1] - before + row[0]
            row[3] = row[2]
            first += row * 0.5
        return rows, first * 3

    def build():
        x = X.copy()
        return x, [x if k % 2 else X.copy() for k in range(12)], 12

    check_built(whole(f), build)


def test_a_growing_list_extended_by_itself():
    def f(x):
        out = [v * 2 for v in x]
        out += out
        return out

    check(partly(f), X)
