"""A grammar of programs on containers and instances, which often share their parts.

Each variable keeps one role, so any statement makes sense anywhere. A hole is a key of `_PHRASES`.
"""

import array
import collections
import re
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from guardjit.stress.fuzzing.statements import Program, Statement

_PRELUDE = """\
import bisect, collections, copy, heapq, itertools, operator
import numpy as np
import guardjit
from guardjit.stress.fuzzing.containers import Point, Scaled, Slotted, depth, fill, make_heap

@guardjit.skip
def opaque(*seen):
    pass
"""
NAMES = (
    "xs ys ks rows table other seen queue groups counts heap ps p words packed raw a t n w".split()
)
_LONGEST = 60  # No statement makes a container grow past this.


@dataclass
class Point:
    x: Any
    items: list[Any] = field(default_factory=list)
    next: Any = None

    def __add__(self, other: Any) -> "Point":
        return Point(self.x + other.x, other.items)

    def __lt__(self, other: Any) -> Any:
        return self.x < other.x

    def move(self, step: Any) -> Any:
        self.x += step
        return self.x


@dataclass(slots=True)
class Slotted:
    x: Any
    items: list[Any] = field(default_factory=list)
    next: Any = None

    __add__, __lt__, move = Point.__add__, Point.__lt__, Point.move


class Scaled(Point):
    held: Any

    @property
    def x(self) -> Any:
        return self.held * 2

    @x.setter
    def x(self, value: Any) -> None:
        self.held = value / 2


def depth(point: Any) -> Any:
    return 0 if point is None else point.x + depth(point.next)


def fill(target: list[Any], levels: int) -> list[Any]:
    if levels > 0:
        target[levels % len(target)] += 1
        return fill(target, levels - 1)
    return target


def make_heap(rng: np.random.Generator, size: int, harsh: bool, sharing: int) -> list[Any]:
    """The arguments. Each bit of `sharing` makes two of them overlap; `harsh` adds odd items."""

    def numbers(count: int) -> list[Any]:
        made = rng.integers(-9, 9, count + 1) / 4
        odd = [3, True, -0.0, 2**70, np.float64(1.5), np.int64(2)]
        return [
            rng.choice(np.array(odd, object)) if harsh and x > 1.5 else x for x in made.tolist()
        ]

    xs, ks = numbers(size), rng.integers(0, 12, size + 1).tolist()
    ys = xs if sharing & 1 else numbers(size)
    rows = [numbers(2) for _ in ks] + [xs] * bool(sharing & 2)
    table = dict(zip(ks, xs, strict=True))
    kinds = [Point, Slotted, Scaled][: 1 + harsh + bool(sharing & 4)]
    ps = [
        kinds[k % len(kinds)](x, numbers(1), Point(1.5, [0.5]) if k % 2 else None)
        for k, x in table.items()
    ]
    p = ps[0] if sharing & 8 else Point(0.25, ys if sharing & 16 else [1.0])
    words = ["ab", "", "c d", "ab", "\u00e9\u20ac"] * (1 + size // 4)
    return [
        *[xs, ys, ks, rows, table, table if sharing & 32 else {1: 0.5, "ab": 2.0}, set(ks)],
        *[collections.deque(xs, 20 if sharing & 64 else None), collections.defaultdict(list)],
        *[collections.Counter(ks), sorted(zip(map(float, xs), ks, strict=True)), ps, p, words],
        *[array.array("d", xs), bytearray(ks), np.array(xs, float), 0.5, size, "ab"],
    ]


def _split(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"\n| ¦ ", text.strip())]


_PHRASES = {
    # Expressions. The first two of each have no hole that leads back to it.
    "F": """t ¦ 0.5 ¦ t ¦ {L}[0] ¦ {L}[-1] ¦ xs[{N} % len(xs)] ¦ ys[{N} % len(ys)] ¦ {F} + {F}
        {F} * 0.5 ¦ {N} ¦ {P}.x ¦ {P}.x ¦ {D}.get({K}, 1.5) ¦ sum({L}) ¦ min({L}) ¦ max({L})
        packed[{N} % len(packed)] ¦ a[{N} % len(a)] ¦ depth({P}) ¦ ({F} if {C} else {F})
        sum(u.x for u in ps) ¦ sum({D}.values()) ¦ min(ps, key=lambda u: u.x).x ¦ queue[0]
        rows[{N} % len(rows)][0] ¦ np.array({L}, float).sum() ¦ {P}.move(0.25) ¦ max({T})""",
    "N": """n ¦ 1 ¦ n ¦ 2 ¦ len({L}) ¦ ks[{N} % len(ks)] ¦ (n + {N}) ¦ len({D}) ¦ len(seen)
        counts[{N}] ¦ raw[{N} % len(raw)] ¦ len({W}) ¦ bisect.bisect(ks, {N}) ¦ ks.count({N})
        len(groups[{N} % 5]) ¦ ks.index(ks[-1]) ¦ {W}.find('b') ¦ len(queue) ¦ sum(seen)
        int(str({N})[-1])""",
    "L": """xs ¦ ys ¦ xs ¦ ys ¦ rows[{N} % len(rows)] ¦ rows[-1] ¦ {P}.items ¦ {P}.items ¦ {M}""",
    "M": """[t, 1.5] ¦ ([0.0] * (n % 7 + 1)) ¦ [{F}, {F}] ¦ {L}[:] ¦ {L}[::-1] ¦ list({L})
        sorted({L}) ¦ copy.copy({L}) ¦ list(itertools.accumulate({L}))
        [u * 0.5 for u in {L}] ¦ ({L} + {L})[:9] ¦ [u.x for u in ps] ¦ a.tolist() ¦ list({T})
        sorted({L}, key=lambda u: -u) ¦ [*{L}[:5], {F}] ¦ fill({L}, {N} % 4) ¦ {L}.copy()
        [u - v for u, v in zip({L}, {L})] ¦ ([t] + list({D}.values())[:9])""",
    "T": "(t, n) ¦ heap[0] ¦ ({F}, {N}) ¦ tuple({L}) ¦ heap[{N} % len(heap)]",
    "P": """p ¦ ps[0] ¦ p ¦ ps[{N} % len(ps)] ¦ ps[-1] ¦ Point({F}, {L}) ¦ Slotted({F}, {M})
        ({P} + {P}) ¦ (p.next or p) ¦ max(ps) ¦ copy.copy({P}) ¦ ({P} if {C} else {P})""",
    "D": "table ¦ other",
    "K": "n ¦ 1 ¦ {N} ¦ {N} ¦ {W} ¦ ({N}, {N}) ¦ 'ab' ¦ 2.0",
    "W": """w ¦ 'ab' ¦ words[{N} % len(words)] ¦ {W}.upper() ¦ {W}[:2] ¦ ({W} + 'b')[-4:]
        str({N}) ¦ '-'.join(words[:2])[:5] ¦ {W}.strip() ¦ ''.join(str(k) for k in ks)[:4]""",
    "C": """n % 2 ¦ t > 1 ¦ {F} < {F} ¦ {K} in {D} ¦ {N} in seen ¦ {N} not in ks ¦ {W} == {W} ¦ {W}
        {P} is {P} ¦ {L} is {L} ¦ {P}.next is None ¦ {P} < {P} ¦ {T} < {T} ¦ {L} == {L} ¦ queue
        isinstance({P}, Point) ¦ {W} in words ¦ any(u > 1 for u in {L}) ¦ {W} < {W}""",
    # Statements. `if test: body` is kept on one line.
    "S": """t = {F} % 64 ¦ t = {F} % 64 ¦ t += {F} % 8 ¦ n = {N} % 50 ¦ n = {N} % 50 ¦ w = {W}
        xs = {L} ¦ ys = {M} ¦ xs, ys = ys, xs ¦ p = {P} ¦ table = {D} ¦ other = dict({D})
        other = dict(a=t) ¦ other = <{N}: {F}> ¦ table = <k: t for k in ks> ¦ seen = set(ks)
        seen = <k % 5 for k in ks> ¦ rows = [{M} for _ in range(n % 4 + 1)] ¦ ps = [{P}, {P}]
        queue = collections.deque([t]) ¦ counts = collections.Counter() ¦ heap = [(t, n)]
        groups = collections.defaultdict(list) ¦ ks = list(range(n % 9 + 1))
        {L}[0] = {F} ¦ {L}[-1] += {F} % 4 ¦ xs[{N} % len(xs)] = {F} ¦ ks[{N} % len(ks)] = {N} % 99
        xs[0], ys[-1] = ys[-1], xs[0] ¦ rows[{N} % len(rows)] = {L} ¦ rows[0][0] -= 1
        if len(u := {L}) < {most}: u.append({F}) ¦ if len(xs) < {most}: xs.insert({N}, {F})
        if len(xs) < {most}: xs.extend({L}[:3]) ¦ if len(ys) < {most}: ys += [{F}]
        if len(xs) > 1: t = xs.pop() ¦ if len(ys) > 2: t = ys.pop(0) ¦ if len(xs) > 1: del xs[0]
        if len(ks) > 1: ks.remove(ks[-1]) ¦ {L}.sort() ¦ {L}.reverse() ¦ xs[:1] = [{F}]
        ps.sort(key=lambda u: u.x) ¦ if len(rows) < {most}: rows.append({L})
        if len(ps) < {most}: ps.append({P}) ¦ if len(ps) > 1: p = ps.pop() ¦ ps[-1] = {P}
        {P}.x = {F} % 64 ¦ {P}.x += 1 ¦ {P}.items = {L} ¦ {P}.next = Point({F}, {L})
        {P}.next = None ¦ {P}.move({F} % 4) ¦ {D}[{K}] = {F} ¦ {D}[{K}] = {F} ¦ t = {D}.pop({K}, t)
        t = {D}.setdefault({K}, {F}) ¦ if 1 in table: table[1] += 1 ¦ if n in other: del other[n]
        other.update(table) ¦ seen.add({N}) ¦ seen.discard({N}) ¦ seen |= <1, n> ¦ counts[{K}] += 1
        groups[{N} % 5].append({F}) ¦ if len(queue) < {most}: queue.append({F})
        if len(queue) > 1: t = queue.popleft() ¦ queue.rotate(1) ¦ t, n = heap[0]
        if len(heap) < {most}: heapq.heappush(heap, ({F}, {N}))
        if len(heap) > 1: t, n = heapq.heappop(heap) ¦ if len(ks) < {most}: bisect.insort(ks, {N})
        packed[{N} % len(packed)] = {F} ¦ raw[{N} % len(raw)] = {N} % 256 ¦ a[{N} % len(a)] = {F}
        words[{N} % len(words)] = {W} ¦ opaque({L}) ¦ t = {L}[{N}] ¦ t = {D}[{K}]""",
    "H": """if {C}: ¦ if {C}: ¦ for n in range(len(xs)): ¦ for n in range(20): ¦ for n in ks:
        for t in {L}: ¦ for p in ps: ¦ for xs in rows: ¦ for n, t in enumerate({L}):
        for w in words: ¦ for p, _ in itertools.combinations(ps[:5], 2):
        for t, n in itertools.product({L}[:3], ks[:3]): ¦ for t in itertools.chain(xs, ys):
        for t in {D}.values(): ¦ for _, t in {D}.items(): ¦ for n in seen: ¦ for t in queue:
        for t in reversed({L}): ¦ for t, n in heap: ¦ for n, p in zip(ks, ps): ¦ try:""",
}
_GRAMMAR = {hole: _split(text) for hole, text in _PHRASES.items()} | {"most": [str(_LONGEST)]}


def _expand(random: Random, hole: str, levels: int = 3) -> str:
    phrase = random.choice(_GRAMMAR[hole][: None if levels > 0 else 2])
    phrase = re.sub(r"<(\S[^<>]*\S)>", r"{ \1 }", phrase)  # The braces of a dict or a set.
    return re.sub(r"\{(\w+)\}", lambda found: _expand(random, found[1], levels - 1), phrase)


def _block(random: Random, length: int, nesting: int) -> list[Statement]:
    statements = []
    for _ in range(length):
        if nesting == 2 or random.random() > (0.2 if nesting else 0.45):
            statements.append(Statement(_expand(random, "S")))
            continue
        header = _expand(random, "H")
        statements.append(Statement(header, _block(random, random.randint(1, 3), nesting + 1)))
        if header == "try:":
            statements.append(Statement("except LookupError:", [Statement("n = 3")]))
    return statements


def write_program(random: Random, length: int) -> Program:
    names, sharing = NAMES, random.getrandbits(7)
    size = random.choice([2, 12, 30])
    calls = [(size, sharing, 0, False), (size + 1, random.getrandbits(7), 1, False)]
    calls += [(size, sharing, 2, True)] * random.choice([1, 1, 20])  # Enough for a hot exit.
    arguments = {name: f"made[{place}]" for place, name in enumerate(names)}
    body = _block(random, 1 + length // 3, 0)
    results = random.sample(names[:-3], 4) + names[-3:]
    program = Program(arguments, body, results, calls, {}, "ignore")
    program.prelude, program.setup = _PRELUDE, "made = make_heap(rng, n, harsh, m)"
    return program
