"""Lists, dicts, sets and instances that are read and changed at run time."""

import array
import bisect
import collections
import copy
import enum
import gc
import heapq
import itertools
import operator
import random
import sys
import threading

import numpy as np
import pytest

import guardjit
from guardjit.stress.fuzzing.containers import NAMES, Point, Scaled, Slotted, make_heap
from oracle import assert_ran_compiled, check, check_built, partly, whole

LIBRARY = {m.__name__: m for m in (bisect, collections, copy, heapq, itertools, operator, np)}
STATEMENTS = [
    "xs[i], ys[-1] = ys[-1], xs[i] + rows[i][0]; xs.insert(i, xs.pop()); ys.extend(xs[i:3])",
    "ps.sort(key=operator.attrgetter('x')); heap.sort(key=operator.itemgetter(1)); p = max(ps)",
    "table[i, w] = other.get(i, 0.5); counts[i] += 1; groups[i % 2].append(t); seen.add(-i)",
    "heapq.heappush(heap, (t, i)); t, n = heapq.heappop(heap); bisect.insort(ks, i)",
    "queue.append(packed[i]); packed[i] = queue.popleft(); raw[i] += 1",
    "t += ps[i].move(0.5); ps[i].next = p = Slotted(t, xs); ps[0].items = p.items[:]",
    "t += sum(len(groups[k]) for k in ks[:0]) + numpy.dot(xs, a) + (a * xs)[0]",
    "w += words[i].upper() + '-'.join(map(str, ks[:i])); n += sum(map(int, str(i * 1234)))",
    "for u, v, z in itertools.combinations(ps[: i + 1], 3): u.x += v.x - z.x",
    "for u, k in itertools.product(rows, range(i)): u[0] += k",
    "t += sum(v - u for u, v in itertools.pairwise(itertools.accumulate(xs)))",
    "rows = copy.deepcopy(rows); rows[i][0] += max(itertools.chain(xs, heapq.nsmallest(i, ys)))",
]


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_loop_over_containers_compiles_whole(statement):
    namespace = LIBRARY | {"Slotted": Slotted}
    source = f"def f({', '.join(NAMES)}):\n for i in range(n % 7):\n  {statement}\n"
    exec(source + " return t, n, w, p, rows", namespace)
    compiled = whole(namespace["f"])
    check_built(compiled, lambda: make_heap(np.random.default_rng(0), 12, False, 0b1011))


def add_to_all(rows, step):
    total = 0
    for row in rows:
        for j in range(len(row)):
            row[j] += step
            total += row[j]
    return total


def test_items_of_other_types_leave_and_are_learnt():
    compiled = partly(add_to_all)
    check(compiled, [[1.0] * 20] * 20, 1)
    for odd in ([2, True, np.float32(3), 2**63 - 1, 1j], ["text"], (1.0,), *[np.ones(3)] * 20):
        check_built(compiled, lambda odd=odd: ([[1.0] * 20] * 9 + [copy.copy(odd)], 1))
    assert "has not been seen" in str(guardjit.explain(compiled))


def test_a_float_that_others_hold_is_not_changed():
    kept = float("1.5")
    rows = [[kept] * 20]
    whole(add_to_all)(rows, 1)
    assert (kept, rows) == (1.5, [[2.5] * 20])


def test_guards_do_not_grow_with_a_container():
    def attract(points):
        for a in points:
            for b in points:
                a.x += 0.01 * b.x

    def guards(count):
        guardjit.reset()
        return len(guardjit.prepare(whole(attract), [Point(0.5) for _ in range(count)]).guards)

    assert guards(10) == guards(1000) < 30


def test_a_list_that_is_read_as_fixed_and_then_changed_compiles_once():
    def f(pair, n):
        total = pair[0]
        for i in range(n):
            pair[i % 2] += total
        return pair[0]

    compiled = whole(f)
    for _ in range(20):
        check(compiled, [1.0, 2.0], 50)
    assert guardjit.cache_info(compiled).compiles == 1


def test_a_fixed_list_that_turns_out_to_be_a_changed_one():
    def f(weights, rows):
        for row in rows:
            row[0] += weights[0]

    compiled = partly(f)
    check(compiled, [1.0], [[2.0] for _ in range(9)])
    for _ in range(20):
        check_built(compiled, lambda: (shared := [1.0], [[2.0], shared] * 5))
    assert "also read as a fixed one" in str(guardjit.explain(compiled))


def test_changing_a_container_while_looping_over_it():
    def grow(items, table):
        for item in items:
            if item < 30:
                items.append(item + 7)
        for key in table:
            table[key + 100 * (key == 25)] = 0.0

    check(partly(grow), list(range(30)), dict.fromkeys(range(30), 1.0))


def test_a_chain_of_several_classes_and_none():
    def total(point):
        found = 0.0
        while point is not None:
            found, point = found + point.x + point.items[0], point.next
        return found

    chain = None
    for k in range(30):
        chain = (Point, Slotted, Scaled)[k % 3](k / 8, [1.0], chain)
    check(whole(total), chain)


def test_an_operation_on_none_is_no_break():
    def link(points):
        for point in points:
            if point.x:
                point.next.next = None
                point.x += point.items[0]

    def build(last):
        return ([Point(0.0, [None]), *[Point(1.0, [2.0], Point(1.0)) for _ in range(9)], last],)

    compiled = whole(link)
    for last in (lambda: Point(0.0), lambda: Point(1.0), lambda: Point(1.0, [None], Point(1.0))):
        check_built(compiled, lambda last=last: build(last()))


def test_an_instance_that_does_not_escape_is_not_built():
    def total(points):
        found = Point(0.0)
        for point in points:
            found = found + point
        return found.x

    compiled = whole(total)
    check(compiled, [Point(k / 2, [1.0]) for k in range(20)])
    assert " = build " not in guardjit.cache_entries(compiled)[0].dump("graph")


def collect(found, point, levels):
    found.append(point.move(1.0))
    if levels:
        collect(found, point, levels - 1)
        collect(found, Point(0.5), levels - 1)
    return found


def test_a_recursive_function_shares_what_its_caller_made():
    check(whole(lambda levels: collect([], Point(1.0), levels)), 4)


def test_a_replaced_item_dies_at_once():
    class Noisy:
        def __del__(self):
            seen.append(progress[0])

    def clear(points, progress):
        for i, point in enumerate(points):
            progress[0] = i
            point.next = point.items[0] = 0.0

    seen, progress, compiled = [], np.zeros(1), partly(clear)
    points = [Point(1, [1.0], 1.0) for _ in range(20)]
    points[5].next, points[15].items[0] = Noisy(), Noisy()
    compiled(points, progress)
    assert seen == [5, 15]
    assert_ran_compiled(compiled)


def test_references_balance_when_a_loop_ends_or_raises():
    def shuffle(items, table, stop):
        for i in range(50):
            table[i % 3] = items.pop(0)
            items.append(table.pop(i % 3))
            items[0].next, items[0].x = items[1].items, 1 // (stop - i)

    items, compiled = [Point(1, [0.5]) for _ in range(10)], whole(shuffle)

    def counts():
        for item in items:
            item.next = None
        gc.collect()
        return sorted(sys.getrefcount(part) for item in items for part in (item, item.items))

    before = counts()
    compiled(items, {}, 99)
    with pytest.raises(ZeroDivisionError):
        compiled(items, {}, 20)
    assert counts() == before
    assert_ran_compiled(compiled)


def test_samples_come_from_the_same_stream():
    def f(rng, items):
        return [sum(rng.sample(items, 2)) + rng.random() for _ in range(len(items))]

    check(whole(f), random.Random(1), list(range(20)))


def test_another_thread_may_change_the_containers():
    def read(rows, table, seen, packed, point):
        total = 0.0
        for i in range(20_000):
            row = rows[i % 8]
            try:
                last = row[-1]
            except IndexError:  # Without a GIL, CPython too may use a length that has just changed.
                last = row[0]
            row[0] = total = last + table.get(i % 9, 0.0) + packed[0] + point.items[0]
            table[i % 5], point.x = total, total
            seen.add(i % 7)
            row.append(1.0)
            row.pop()
        return total

    def disturb():
        while not done:
            for i in range(8):
                rows[i].extend([1.0] * 50)
                del rows[i][2:]
                rows[i], point.items, table[i] = [1.0] * 9, [float(i)], float(i)
            packed.extend([1.0] * 99)
            del packed[1:]
            table.clear()
            seen.clear()

    rows, table, seen = [[1.0] * 9 for _ in range(9)], {0: 1.0}, set()
    packed, point, done = array.array("d", [1.0]), Point(1.0, [1.0]), False
    compiled, thread = whole(read), threading.Thread(target=disturb)
    compiled(rows, table, seen, packed, point)
    thread.start()
    try:
        results = [compiled(rows, table, seen, packed, point) for _ in range(10)]
    finally:
        done = True
        thread.join()
    assert all(type(result) is float for result in results)
    assert_ran_compiled(compiled)


def test_another_thread_may_change_the_containers_during_a_compile():
    def read(table, few, seen, queue):
        total = len(seen) + len(queue) + len({**few})
        for i in range(5):
            total += table.get(i, 0.0) + (i in seen)
        return total

    def disturb():
        while not done:
            for i in range(40):
                table[i] = few["abc"[i % 3]] = float(i)
                seen.add(i)
                queue.append(i)
            for container in containers:
                container.clear()

    containers = table, few, seen, queue = {}, {}, set(), collections.deque()
    done, thread, interval = False, threading.Thread(target=disturb), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    thread.start()
    try:
        for _ in range(20):
            compiled = guardjit.compile(read)
            assert compiled(*containers) >= 0
            assert guardjit.cache_info(compiled).misses
            guardjit.reset(compiled)
    finally:
        done = True
        thread.join()
        sys.setswitchinterval(interval)


class Vector:
    def __init__(self, x):
        self.x = x

    def __iadd__(self, other):
        self.x += other.x
        return self

    def __mul__(self, factor):
        product = Vector(self.x * factor)
        return product

    def __sub__(self, other):
        return Vector(1.0).minus(other)

    def minus(self, other):
        return Vector(self.x - other.x) if type(other.x) is float else NotImplemented

    def __eq__(self, other):
        return self.x == other.x


def test_an_operator_may_write_to_its_operand():
    def accumulate(vectors):
        for i in range(1, len(vectors)):
            vectors[i] += vectors[i - 1] * 0.5

    check(whole(accumulate), [Vector(k / 2) for k in range(20)])
    check(whole(accumulate), [Vector(k if k == 17 else k / 2) for k in range(20)])


def test_an_operator_that_declines_after_an_exit_raises():
    def differences(vectors):
        return [vectors[0] - vector for vector in vectors]

    compiled = whole(differences)
    check(compiled, [Vector(k / 2) for k in range(20)])
    check(compiled, [Vector(k if k == 17 else k / 2) for k in range(20)])


def test_a_long_body_is_not_unrolled_over_a_short_list_of_like_items():
    def relax(first, second, third, fourth):
        points = [first, second, third, fourth]
        for dx, dy in ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1)):
            for a in points:
                for b in points:
                    a.x += dx * min(abs(b.x), 2.0) - dy * max(abs(a.x), 1.0) / 8

    compiled = whole(relax)
    check(compiled, *[Point(k / 2) for k in range(4)])
    assert guardjit.cache_entries(compiled)[0].dump("graph").count("set_field") < 4


def test_an_empty_container_is_an_exit_until_it_is_common():
    def means(rows):
        return [sum(x * x for x in row) * 2 for row in rows]

    compiled, full = whole(means), [[0.5] * 9] * 9
    check(compiled, full)
    assert "empty-loop" in guardjit.cache_entries(compiled)[0].dump("graph")
    for _ in range(20):
        check(compiled, [*full, []])
    assert "a container was empty" in str(guardjit.explain(compiled))
    assert "empty-loop" not in guardjit.cache_entries(compiled)[0].dump("graph")


@pytest.mark.parametrize("is_same", [False, True])
@pytest.mark.parametrize("read", [len, lambda items: sum(items[:2])])
def test_a_list_looks_empty_to_its_own_sort_key(read, is_same):
    def f(items, other):
        for _ in range(len(items)):
            items[0] += 1
        items.sort(key=lambda item: item * read(other))

    check_built(
        whole(f), lambda: (items := [3.0, 1.0, 2.0] * 4, items if is_same else [*items, 0.5])
    )


def test_a_list_of_arrays_is_searched_without_an_exit():
    def nearest(x):
        distances = [x[i : i + 1] * 2 for i in range(len(x))]
        distances.append(4.0)
        return distances.index(min(distances))

    compiled = whole(nearest, dynamic=True)
    for k in range(20):
        check(compiled, np.arange(12.0)[::-1] + k % 4)
    assert guardjit.cache_info(compiled).compiles == 1


def test_a_search_in_a_short_list_that_one_of_its_arms_goes_on_to_change():
    def mark(numbers, place):
        numbers[place] = numbers.index(numbers[-1])

    check(whole(mark), [3, 4, 9], 1)


NEAR_MISSES = [0, 1, True, 1.0, -0.0, 2**53, 2**53 + 1, 2.0**53, np.float64(3), np.int64(4), "1"]


@pytest.mark.parametrize("kind", [list, tuple])
@pytest.mark.parametrize("wanted", [-1, 0, 1.0, 3, 4.0, 2**53 + 1, 2.0**53, 5.5])
def test_a_search_passes_over_only_the_numbers_that_differ(kind, wanted):
    def f(rows, wanted):
        return [row.index(wanted) if wanted in row else -1 for row in rows]

    rows = [kind([7, 8.5] * 10 + NEAR_MISSES[start:]) for start in range(len(NEAR_MISSES))]
    check(whole(f), rows * 3, wanted)


def test_a_search_for_an_instance_asks_those_of_another_class():
    class Anything:
        def __eq__(self, other):
            return True

    class Node:
        pass

    def f(nodes, others):
        found = 0
        for node in nodes:
            found += node in others
        return found

    nodes, compiled = [Node() for _ in range(40)], guardjit.compile(f)
    assert compiled(nodes, nodes[10:]) == 30
    assert_ran_compiled(compiled)
    assert compiled(nodes, [*nodes[10:], Anything()]) == 40


def test_members_named_like_builtins_that_read_frames_are_inlined():
    class Model:
        def __init__(self):
            self.vars = 2.0

        def eval(self, x):
            return x * self.vars

        def twice(self, x):
            return self.eval(self.eval(x))

    model = Model()
    check(whole(lambda x: model.twice(x)), np.arange(5.0))


KEY_PARTS = [0, -1, -2, 2**31, -(2**53), 2**61 - 1, 2**63 - 1, 1.0, -0.0, 2.5, np.int64(-1), "ab"]


@pytest.mark.parametrize("part", KEY_PARTS, ids=repr)
def test_a_tuple_is_searched_for_without_being_built(part):
    def f(table, seen, part, n):
        found = 0
        for i in range(-n, n):
            found += table.get((i, part * 1), 0) + ((part * 1, i, "x") in seen)
            table[i + 1, part * 1] = i
            seen.discard((part * 1, i - 1, "x"))
            seen.add((i, (part, None)))
        return found

    pair = collections.namedtuple("pair", "first second")
    table = {(-5, part): 100, pair(-5.0, 1): 1000, (np.int64(3), part): 7, (0,): 1, 5: 2}
    seen = {(part, i, "x") for i in range(-3, 40, 2)}
    check_built(compiled := whole(f), lambda: (dict(table), set(seen), part, 5))
    graph = guardjit.cache_entries(compiled)[0].dump("graph")
    assert all("parts" in line for line in graph.splitlines() if "= dict_get " in line)
    assert "= dict_get " in graph


def test_a_member_that_takes_no_weak_reference_is_learnt_from_an_exit():
    level = enum.IntEnum("Level", "LOW HIGH")

    def count(items):
        found = 0
        for item in items:
            found += item is None
        return found

    compiled = guardjit.compile(count)
    assert compiled([None, 1.5] * 50) == 50
    for _ in range(40):
        assert compiled([None, level.HIGH] * 50) == 50
    assert guardjit.cache_info(compiled).invalidations == 1
    assert guardjit.cache_entries(compiled)[0].hits
    members = [*level] * 20
    assert guardjit.compile(lambda items: sum([item + 1 for item in items]))(members) == 100
