"""Random programs that mix stores, containers, closures, exits and breaks agree with Python."""

import random
import textwrap
from dataclasses import dataclass, field

import numpy as np
import pytest

import guardjit
from oracle import check_built

NUMBERS = """
a | b | c | n | 0 | 1 | 2.5 | x[{i}] | p.u | q.u | p.v | d['k'] | e.get('j', 1) | G | own.u
| box['k'] | len(p.log) | len(out) | q.log[-1] | out[0] | cell | ({e} + {e}) | ({e} - {e})
| max({e}, {e}) | min({e}, 1) | ({e} if {t} else {e}) | helper({e}, p) | bump({e})
| p.twice | sum(v * {s} for v in x) | sum(j for j in range(({i}) % 5) if {t}) | [{e}, {e}, 4][{i}]
| float({e}) | ({e} * 3)
| note({e}) | len(f'{{{s}}}') | max([{s} + j for j in range(3)]) | (x * {e}).sum() | 6 // {i}
"""
SIMPLE = "a | b | c | n | p.u"
INDICES = "0 | 1 | -1 | 2 | n | i | k | i - 1 | n % 3"
TESTS = """
{e} > {e} | n > 2 | i % 2 | x[{i}] < 1 | not {s} | ({t} and {t}) | ({t} or {t}) | p is q | 'j' in d
| out | any(v > {s} for v in x) | isinstance({s}, int) | k in (0, 2)
"""
STATEMENTS = """
a = {e} | b += {e} | c = {e} | a, b = b, a | p.u = {e} | q.u += {e} | q.v = {e} | d['k'] += {e}
| e['j'] = {e} | G = {e} | own.u += {e} | box['k'] = {e} | p.log.append({e}) | out.append({e})
| q.log[0] = {e} | out[{i}] = {e} | x[{i}] = {e} | x = x + {e} | x *= 0.5 | cell = {e} | note({e})
| p, q = q, p | own = Thing({e}) | p.twice = {e} | out = [{e}, *out[:1]] | k = {i} | own, q = q, own
| out = q.log | p.log = out | box = d | a, c = ({e} + j for j in (1, 2)) | assert {t} | k *= 2**62
"""
BLOCKS = """
if {t}:;{b} | if {t}:;{b};else:;{b} | for i in range(n):;{l} | for i in range(3):;{l};else:;{b}
| for i, c in enumerate(x):;{l} | for a in (1, 2.0):;{l} | for b, i in zip(x[::-1], range(4)):;{l}
| for c in (v + 1 for v in x):;{l} | if {t}:;    return a, out | while (fuel := fuel - 1) > 0:;{l}
| try:;{b};except (IndexError, KeyError):;{b} | try:;    b = d['j'];except KeyError:;{b}
| try:;{b};finally:;{b} | with np.errstate(all='ignore'):;{b}
"""
FRAME = """
G = 1
def helper(v, thing):
    if v > 3:
        thing.v += 1
        return v - 3
    return v
def f(x, n, p, q, d, e):
    global G
    a, b, c, i, k, cell, fuel, G = 0, 1.5, n, 0, 1, 0, 5, 1
    own, out, box = Thing(), [1], {{'k': 2}}
    def bump(v):
        nonlocal cell
        cell += 1
        return v + cell
{body}
    return {kept}
"""
VARIABLES = ["a", "b", "c", "k", "x", "cell", "G", "own", "out", "box", "p"]


@dataclass
class Thing:
    u: float = 1
    v: float = 0.5
    log: list = field(default_factory=lambda: [2])

    @property
    def twice(self):
        return self.u * 2

    @twice.setter
    def twice(self, value):
        self.v = value


class Writer(dict):
    """Fills the fields of a template at random."""

    def __init__(self, seed):
        self.random, self.depth = random.Random(seed), 0

    def fill(self, table):
        options = [option.strip() for option in table.split("|")]
        if self.depth > 3:
            options = [option for option in options if "{" not in option]
        self.depth += 1
        text = self.random.choice(options).replace(";", "\n").format_map(self)
        self.depth -= 1
        return text

    def block(self, *endings):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            nests = self.depth < 3 and self.random.random() < 0.5 - 0.12 * self.depth
            lines.append(self.fill(BLOCKS if nests else STATEMENTS))
        if endings and self.random.random() < 0.3:
            lines.insert(1, f"if {self['t']}: {self.random.choice(endings)}")
        return textwrap.indent("\n".join(lines), "    ")

    def __missing__(self, key):
        if key in "bl":
            return self.block(*(["break", "continue"] if key == "l" else []))
        return self.fill({"e": NUMBERS, "s": SIMPLE, "i": INDICES, "t": TESTS}[key])


def write(seed):
    writer = Writer(seed)
    kept = ", ".join(writer.random.sample(VARIABLES, 5))
    return FRAME.format(body=f"{writer.block()}\n{writer.block()}", kept=kept)


def arguments(n, shared):
    p, d = Thing(), {"k": 1}
    others = (p, d) if shared else (Thing(2.0), {"k": 0.5, "j": 3})
    return np.linspace(-1.0, 3.0, 6), n, p, others[0], d, others[1]


def compare(source, **options):
    scope = {"np": np, "Thing": Thing, "note": guardjit.skip(lambda value: value)}
    exec(source, scope)
    compiled = guardjit.compile(scope["f"], **options)
    for n, shared in [(3, False), (0, False), (7, False), (2, True)]:
        check_built(compiled, lambda n=n, shared=shared: arguments(n, shared))
    return compiled


@pytest.mark.parametrize("first", [0, 8])
def test_agrees_with_python(first):
    functions = [compare(write(first + k), backend="numpy") for k in range(8)]
    assert sum(guardjit.cache_info(compiled).fallbacks == 0 for compiled in functions) >= 3
