"""The Python around the arrays: containers, builtins, functions and classes."""

import collections
import enum
import functools
import math
import numbers
import operator
import random
import sys
import types
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest

import guardjit
from oracle import assert_ran_compiled, assert_same, check, observe, partly, whole

X = np.linspace(-2.0, 3.0, 5)
Pair = collections.namedtuple("Pair", "left right")


class Point(NamedTuple):
    x: float
    y: float = 1.0

    def norm(self):
        return math.hypot(self.x, self.y)


class Mode(enum.Enum):
    FAST = 1
    EXACT = 2.5


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


@dataclass
class Particle:
    position: np.ndarray
    mass: float = 2.0
    tags: list = field(default_factory=list)

    def __post_init__(self):
        self.weight = self.mass * 9.8


@dataclass(frozen=True, slots=True)
class Frozen:
    rate: float


@dataclass
class Vector:
    a: float
    b: float

    def __add__(self, other):
        if not isinstance(other, Vector):
            return NotImplemented
        return Vector(self.a + other.a, self.b + other.b)

    def __rmul__(self, factor):
        return Vector(factor * self.a, factor * self.b)

    def __neg__(self):
        return Vector(-self.a, -self.b)

    def __getitem__(self, index):
        return (self.a, self.b)[index]

    def __len__(self):
        return 2


class Base:
    gain = 3.0

    def __init__(self, bias):
        self.bias = bias

    def __call__(self, x):
        return x * self.gain + self.bias

    @staticmethod
    def double(x):
        return x * 2

    @classmethod
    def scaled(cls, x):
        return x * cls.gain

    @property
    def twice(self):
        return self.bias * 2

    @twice.setter
    def twice(self, value):
        self.bias = value / 2


class Derived(Base):
    gain = -1.0

    def __init__(self, bias):
        super().__init__(bias + 1)

    def __call__(self, x):
        return super().__call__(x) + super().twice


class Lazy:
    def __getattr__(self, name):
        return len(name)


def flexible(a, b=2, /, c=3, *rest, d, e=5, **more):
    return a + b * c + d - e, rest, more


@guardjit.compile
def compiled_helper(x, k=2):
    return x * k


def depth(tree):
    return 1 + max(depth(part) for part in tree) if isinstance(tree, tuple) else 0


MODEL, LAZY, PAIR = Derived(0.5), Lazy(), Pair(2.0, X)
BOUND, PARTIAL = MODEL.__call__, functools.partial(flexible, 1, d=4)
OPTIONS = {"rate": 0.5, "steps": 3, ("a", 1): "tuple"}
MODULES = {"numbers": numbers, "operator": operator, "types": types}
WEIGHTS = [0.5, 1.5, 2.5]

EXPRESSIONS = """
(x, [x * 2, {"k": x + n}], None, "text")
[*x.shape, *(1, 2), *[n]]
{**OPTIONS, "rate": x * n}
{k: v for k, v in OPTIONS.items() if k != "steps"}
dict(zip("ab", (x, n)), c=1)
(OPTIONS.get("rate"), OPTIONS.get("none", n), "steps" in OPTIONS, len(OPTIONS), OPTIONS["a", 1])
(list(OPTIONS), list(OPTIONS.values()), OPTIONS | {"rate": n}, bool({}))
(WEIGHTS[-1], WEIGHTS[1:], WEIGHTS + [n], WEIGHTS * 2, len(WEIGHTS), WEIGHTS[n], np.array(WEIGHTS))
((1, 2) + (n,), (x,) * 2, (1, n, 3)[::-1], x.shape == (5,), x.shape < (n, 2), (1, 2) != (1, n))
(n in (1, 2, 3), n not in [7], n in {2, 5}, "a" in "cat", n in range(9), (4, n).index(n))
[w * x for w in WEIGHTS if w > 1]
[[i * j + n for i in range(3)] for j in range(2)]
[x[i] * 2 for i in range(len(x))]
tuple(v * 2 for v in (x, n))
(sum(WEIGHTS), sum([x, x * 2]), sum((1, n), 10), sum(x), sum([0.1] * 10), math.prod(x.shape))
(min(WEIGHTS), max(x), max(n, 2.5), min(x[0], n), max((1, -4, n), key=abs), max([], default=n))
(any(x > 2), all([n, 1]), any([]), sorted((3, 1, 2), reverse=True))
(list(map(abs, x)), list(map(operator.mul, WEIGHTS, (1, n))), list(filter(None, (0, n))))
functools.reduce(lambda a, b: a * x + b, WEIGHTS)
(list(reversed(WEIGHTS)), list(enumerate("ab", n)), list(range(n, 9, 3)), len(range(n, 50, 7)))
(range(10)[n], list(range(10)[2:5]), next(iter(WEIGHTS)), x[slice(1, n)], x[np.s_[::2]])
(float(x[0]), int(x[4]), bool(x[1]), x[2].item(), float("inf"), abs(-n), round(x[1]), divmod(n, 3))
(isinstance(x, np.ndarray), isinstance(n, (float, int)), isinstance(x[0], float), type(n) is int)
(isinstance(n, numbers.Real), isinstance(x, numbers.Number), isinstance(n, str | list), callable(x))
(isinstance(MODEL, Base), isinstance(MODEL, Lazy), issubclass(Derived, Base), type(MODEL).__name__)
(x is None, x is x, x * 1 is x, np.asarray(x) is x, MODEL is LAZY, np.sin is np.cos, n is not None)
(x.dtype == np.float64, x.dtype.kind in "fc", x.dtype.type(n), np.finfo(x.dtype).eps, x.ndim)
(getattr(MODEL, "bias"), getattr(MODEL, "none", n), hasattr(MODEL, "gain"), hasattr(x, "shape"))
(MODEL(x), MODEL.double(x), MODEL.scaled(x), Base.scaled(x), MODEL.twice, BOUND(x), Base.gain)
(Derived(n)(x), Base.__call__(MODEL, x), LAZY.anything * x)
(Particle(x * 2), Particle(x, tags=[n]).weight, Frozen(n).rate, Frozen(0.5).rate * x)
(Pair(x, n), Pair(right=1, left=x * 2).left, PAIR.right * PAIR[0], [*PAIR], len(PAIR))
(Point(3.0).norm(), Point(x[0], y=n), types.SimpleNamespace(a=n).a)
(Vector(1.0, n) + 2 * -Vector(x[0], 1.0), Vector(1.0, n)[1], len(Vector(n, n)))
(Mode.FAST is Mode.EXACT, Mode.FAST == Mode.FAST, Mode.EXACT.value * x, Mode.FAST.name, Mode.FAST)
(Level.HIGH == n, Level.LOW == Level.HIGH, Mode.FAST in (Mode.EXACT, Mode.FAST), Mode.FAST != 1)
(flexible(x, d=n), flexible(x, 1, 2, 3, 4, d=0, a=7), flexible(*(x, n), **{"d": 1, "z": x}))
(PARTIAL(x), PARTIAL(d=x), functools.partial(np.clip, a_min=0, a_max=n)(x))
(compiled_helper(x), compiled_helper(x, k=n), (lambda k=n, *, j=2: x * k * j)())
(np.mgrid[0:n, 0:3] * 2, np.r_[x, n] + 1, [x[i] * j for i, j in np.ndindex(n, 2)])
depth((x, (n, (x,)), ())[:2]) * x
(f"{n:03d} {x[1]:.2f} {x[0]!r:>20} {x.shape} {x.dtype} {None}", "%5.1f and %d%%" % (x[1], n))
("{} {:e}".format(n, x[0]), str(n) + "!", ", ".join(str(v) for v in (n, 2.5)), "-" * 3)
("Ab".lower(), "a,b".split(","), "abc"[1:], "abc".startswith("a"), len("abc"), "a" < "b")
(np.linalg.eigh(np.outer(x, x) + np.eye(5)).eigenvalues, np.add.reduce(x), x[np.newaxis] * np.pi)
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_is_captured_whole(expression):
    compiled = whole(eval(f"lambda x, n: {expression}", globals() | MODULES))
    for n in (2, 1):
        check(compiled, X, n)


def test_containers_made_in_the_function_are_changed_in_place():
    def f(x, n):
        items, table = [x], {"a": 1}
        alias = items
        alias += (n, 3)
        items.extend(v * 2 for v in (x, n))
        items.insert(0, items.pop())
        items[1], items[-1] = items[-1], items[1]
        del items[2]
        items.reverse()
        table.update(b=items, c=table.pop("a"))
        table.setdefault("d", alias)
        first, *middle, last = items
        return table, first, middle, last

    compiled = whole(f)
    check(compiled, X, 2)
    table = compiled(X, 2)[0]
    assert table["b"] is table["d"]


def test_an_object_made_in_the_function_may_refer_to_itself():
    def f(x):
        node = Base(x * 2)
        node.me, node.twice = node, 8.0
        return node

    compiled = whole(f)
    for _ in range(2):
        node = compiled(X)
        assert type(node) is Base and list(vars(node)) == ["bias", "me"]
        assert node.me is node and node.bias == 4.0
    assert_ran_compiled(compiled)


def test_a_list_that_holds_itself_is_left_to_python():
    def f(x):
        items = [x * 2]
        items.append(items)
        return items

    compiled = guardjit.compile(f)
    result = compiled(X)
    assert result[1] is result and result[0].tolist() == (X * 2).tolist()
    assert "break" in str(guardjit.explain(compiled))


def test_closures_are_built_with_the_cells_that_they_share():
    def f(x):
        total = x * 2

        def add(k: int = 1, *, times=2) -> None:
            """Add."""
            nonlocal total
            total = total + k * times

        def read(again=False):
            return read() if again else total

        add()
        return add, read

    compiled = whole(f)
    for add, read in (compiled(X), compiled(X)):
        add(3)
        assert read(True).tolist() == (X * 2 + 8).tolist()
        want = f(X)[0]
        for name in ("__qualname__", "__doc__", "__annotations__", "__kwdefaults__", "__module__"):
            assert getattr(add, name) == getattr(want, name)
    assert_ran_compiled(compiled)


def test_arguments_of_any_form():
    compiled = whole(lambda *args, **kwargs: flexible(*args, **kwargs))
    check(compiled, X, d=1)
    check(compiled, X, 2, 3, 4, d=X, z=None)
    check(compiled, X)
    check(compiled, X, 1, 2, c=1, d=1)


def test_an_operator_that_is_not_implemented_goes_to_the_other_operand():
    class Other:
        def __radd__(self, other):
            return 7.0

    other = Other()
    check(partly(lambda x: (Vector(1.0, 2.0) + other) * x), X)


def test_a_nan_is_found_by_identity():
    compiled = partly(lambda x, a, b: x * (a in (b,)) + ((a,) == (b,)))
    nan = float("nan")
    for pair in [(nan, nan), (nan, float("nan")), (1.0, 1.0)]:
        assert compiled(X, *pair).tolist() == compiled.__wrapped__(X, *pair).tolist()
    assert_ran_compiled(compiled)


@pytest.mark.parametrize("template", ["f'{v:c}'", "'%d' % v", "'{:c}'.format(v)", "f'{v:d}'"])
def test_formatting_that_can_fail_does_so_at_its_own_line(template):
    scope = {}
    exec(f"def f(x, v):\n x *= x * x + 1\n text = {template}\n x += 1\n return text", scope)
    compiled = partly(scope["f"])
    for value in (65, -1, 1.5, float("nan")):
        check(compiled, X, value)


def test_a_dict_that_changes_while_it_is_looped_over():
    def f(x, table, key):
        for name, value in table.items():
            table[key] = x * len(name) + value
        return table

    compiled = partly(f)
    for key in ("b", "new"):
        check(compiled, X, {"a": 1, "b": 2}, key)


def test_errstate_is_entered_and_left():
    def f(x, y):
        with np.errstate(divide="ignore", invalid="ignore"):
            quiet = x / y
            if quiet[0] > 0:
                return quiet
        return quiet + x / y

    compiled, before = whole(f), np.geterr()
    for sign in (1, -1):
        check(compiled, X * sign, np.zeros(5))
    assert np.geterr() == before


def test_an_error_inside_errstate_leaves_it():
    def f(x, i):
        with np.errstate(all="raise"):
            return (1 / x)[i]

    compiled, before = whole(f), np.geterr()
    for x, i in [(X, 1), (X, 9), (X * 0, 1)]:
        check(compiled, x, i)
    assert np.geterr() == before


def test_a_missing_key_goes_to_its_handler():
    def f(x, options):
        try:
            offset = options["offset"]
        except KeyError:
            offset = 0.25
        finally:
            x = x * 2
        return x + offset

    compiled = whole(f)
    for options in ({}, {"offset": 1.0}, {}):
        check(compiled, X, options)


@pytest.mark.parametrize(
    "clause",
    [
        "except (ValueError, LookupError) as error: return x * 2",
        "except IndexError: return x * 2",
        "except KeyError as error: return x * len(str(error))",
        "except KeyError as error: kept = error",
        "except KeyError: x += 1; return x[9]",
        "except KeyError: return x * len(sys.exc_info()[1].args)",
        "except KeyError: raise ValueError(x[0])",
        "except KeyError: return [x[i] for i in range(n)]",
        "except Mode: pass",
        "except: raise",
        "finally: x += 1",
    ],
)
def test_any_handler_means_what_it_means_in_python(clause):
    scope = {"sys": sys, "Mode": Mode}
    exec(f"def f(x, n):\n x *= 2\n try: {{}}['k']\n {clause}\n return repr(kept)", scope)
    compiled = partly(scope["f"])
    for n in (2, 9):
        check(compiled, X, n)


def test_a_failing_property_falls_back_on_getattr():
    class Fallible(Lazy):
        @property
        def level(self):
            return (X * 2).missing

    fallible = Fallible()
    check(partly(lambda x: (x * x + 1) * 2 * fallible.level), X)


def test_a_callee_finds_the_locals_that_it_is_told_of():
    evaluate = guardjit.skip(lambda text: eval(text, {}, sys._getframe(1).f_locals))

    def f(x, n):
        y = x * 2
        for _ in range(n):
            y = y + 1
            last = y * 3  # noqa: F841
        return evaluate("y + last") * 2

    check(partly(f), X, 9)


def test_random_numbers_are_drawn_in_the_graph_in_order():
    def f(rng, x, n):
        x = x + rng.standard_normal(len(x)) * np.random.rand()
        for _ in range(n):
            if rng.random() < 0.5 + random.random() / 9:
                x[rng.integers(0, len(x))] += rng.normal(0.0, scale=abs(x[0]))
        return x[n], np.random.randint(9, size=(2, n))

    compiled, results = whole(f), []
    for function in (compiled, f):
        np.random.seed(1)
        random.seed(1)
        rng = np.random.default_rng(2)
        calls = [observe(function, (rng, X, n), {})["result"] for n in (3, 0, 30, 4)]
        results.append((calls, rng.random(), np.random.rand(), random.random()))
    assert_same(*results)
    assert_ran_compiled(compiled)


def test_a_key_that_keeps_changing_stops_being_guarded():
    table = {k: k / 2 for k in range(40)}
    compiled = partly(lambda x, k: (x * 2 + 1) * table[k] - x * x)
    for k in range(40):
        check(compiled, X, k)
    assert guardjit.cache_info(compiled).compiles < 12
