"""Writes docs/what-compiles.md from the compiler's own tables.

Run it after adding a handler, a pure function, an operation or a reason.
"""

import cmath
import importlib
import math
import pkgutil
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import guardjit
from guardjit import _runtime
from guardjit.compiler import reasons
from guardjit.compiler.capture.library import maths as capture_maths
from guardjit.compiler.capture.library import random
from guardjit.compiler.capture.objects import calls
from guardjit.compiler.elementwise import reals, ufuncs
from guardjit.compiler.ir import integers, op
from guardjit.compiler.lowering.core import table
from guardjit.compiler.lowering.functions import attributes, index_tricks, pure
from guardjit.compiler.lowering.random import distributions, numpy_methods
from guardjit.compiler.lowering.scalars import maths

PAGE = Path(__file__).resolve().parents[2] / "docs" / "what-compiles.md"

_OWNERS = {
    "": "`numpy`",
    "ndarray": "Array methods",
    "generic": "Methods of NumPy scalars",
    "ufunc": "Ufunc methods",
    "operator": "Operators",
    "builtins": "Builtins",
}

_TEXT = """\
# What compiles

<!-- Written by tools/what_compiles.py. Change the tables in the source and run that. -->

An operation runs in one of three ways. All three give NumPy's results.

| Way | Cost | When |
|---|---|---|
| Native | No Python; fuses with its neighbours | Listed as native, with options that are handled |
| Call | NumPy's own, with no break | Any other use of a function on this page, if it is pure |
| Python | A break in the graph | The rest; `guardjit.explain` gives a [reason](#reasons) |

The tables are for plain arrays of bool, integers, float32, float64, complex64 or complex128.
[Records, dates and other kinds of array](dtypes.md) have fewer native operations.
[How NumPy is lowered](numpy.md) has the conditions under which a native function becomes a call.

## Ufuncs

Each of NumPy's ufuncs with one result is native, also with `out`, `dtype`, or `where` together
with `out`. Those with several results or core axes, and those of other libraries, are calls.

On floats, these have machine code of their own, in some cases only where a probe shows that it
gives the bits of the installed NumPy:

{inline}

For the others, a kernel calls NumPy's inner loop on blocks of elements:

{looped}

## Native functions

{native}

Attributes: {attributes}.

Subscripts: {subscripts}.

`ndarray.partition`, `putmask`, `ufunc.at` and a long `ndarray.sort` are calls that write in place.

## Functions that are always calls

{called}

## Random numbers

[Random numbers](random.md) has the conditions under which a native draw becomes a call.

{draws}

## `math` and `cmath`

{maths}

`gcd` and `hypot` are native for two arguments. `prod` is captured as a loop. Some of the names
exist only in newer Pythons.

## Containers and built-in functions

Capture has a rule of its own for each of these. Other methods of a built-in container are calls of
CPython's own. [Capture](capture.md) lists the statements and objects that it takes with no break.

{containers}

## Operations of the graph

Besides ufuncs and the arithmetic of numbers, `entry.dump(stage)` shows these:

{operations}

## Reasons

| Name | Message | Hint |
|---|---|---|
{reasons}
"""


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def _paragraph(names: Iterable[str]) -> str:
    return textwrap.fill(_names(names), 100, break_on_hyphens=False)


def _by_owner(names: Iterable[str]) -> str:
    groups = defaultdict(list)
    for name in names:
        owner, _, last = name.rpartition(".")
        groups[owner].append(last)
    rows = [
        f"| {_OWNERS.get(owner, f'`numpy.{owner}`')} | {_names(groups[owner])} |"
        for owner in sorted(groups, key=lambda owner: (owner in _OWNERS and owner != "", owner))
    ]
    return "\n".join(["| Where | Names |", "|---|---|", *rows])


def _draws() -> str:
    rows = []
    for family, methods in numpy_methods.METHODS.items():
        composed = methods.keys() - distributions.INDEPENDENT.keys()
        native = composed | {m for m in methods if _runtime.distribution(f"{family}.{m}")}
        called = [m for m in random.CALLED - native if hasattr(getattr(np.random, family), m)]
        owner = f"`{family}`" + ", `np.random`" * (family == "RandomState")
        rows.append(f"| {owner} | {_names(native)} | {_names(called)} |")
    rows.append(f"| `Random`, `random` | {_names(['getrandbits', 'random', *random.INLINED])} | |")
    return "\n".join(["| Where | Native | Calls |", "|---|---|---|", *rows])


def _maths() -> str:
    rows = []
    for module in (math, cmath):
        called = {
            name
            for (owner, _), names in maths.CALLED.items()
            for name in names.split() * (owner is module)
        }
        called |= {f.__name__ for f in maths.PAIRS if vars(module).get(f.__name__) is f}
        called |= {*capture_maths.ON_SEQUENCES} if module is math else set()
        native = {f.__name__ for f in maths.RULES if vars(module).get(f.__name__) is f} - called
        rows.append(f"| `{module.__name__}` | {_names(native)} | {_names(called)} |")
    return "\n".join(["| Where | Native | Calls |", "|---|---|---|", *rows])


def _containers() -> str:
    methods = defaultdict(list)
    for kind, name in calls.METHODS:
        methods[kind.__name__].append(name)
    rows = [f"| Methods of `{kind}` | {_names(methods[kind])} |" for kind in sorted(methods)]
    for module in "array bisect builtins collections functools heapq itertools".split():
        public = [
            pair for pair in vars(importlib.import_module(module)).items() if pair[0][0] != "_"
        ]
        names = [
            name
            for name, function in public
            if id(function) in calls.FUNCTIONS and function.__module__.lstrip("_") == module
        ]
        rows.append(f"| `{module}` | {_names(names)} |")
    return "\n".join(["| Where | Names |", "|---|---|", *rows])


def _load_compiler() -> None:
    """Operations and reasons enter their tables when the module that defines them is imported."""
    for module in pkgutil.walk_packages(guardjit.__path__, "guardjit."):
        if module.name.split(".")[1] in ("capture", "compiler", "numeric", "passes"):
            importlib.import_module(module.name)


def render() -> str:
    _load_compiler()
    on_floats = {u.__name__ for u in ufuncs.RECORDS if any(t[0] == "d" for t in u.types)}
    inline = on_floats & {*ufuncs.FORMULAS["f"], *reals.CHOICES}
    scalar = op.Elementwise | integers.IntegerOp
    operations = [name for name, item in op.TABLE.items() if not isinstance(item, scalar)]
    rows = [
        f"| `{reason.name}` | {reason.message} | {reason.hint} |"
        for reason in sorted(reasons.CATALOGUE.values())
    ]
    return _TEXT.format(
        inline=_paragraph(inline),
        looped=_paragraph(on_floats - inline),
        native=_by_owner(table.HANDLERS),
        attributes=_names(attributes.ATTRIBUTES),
        subscripts=_names(index_tricks.NATIVE),
        called=_by_owner(pure.PURE - set(table.HANDLERS)),
        draws=_draws(),
        maths=_maths(),
        containers=_containers(),
        operations=_paragraph(operations),
        reasons="\n".join(rows),
    )


if __name__ == "__main__":
    PAGE.write_text(render())
