"""Inner loops, with NumPy's signature, that use a vector formula and recompute its doubtful lanes.

Those lanes are recomputed after a whole chunk: a branch for each vector would be mispredicted so
often, and so late, that it would cost more than the formula.

The formulas rest on the accuracy of the C library, so each loop is compared with NumPy's own before
its first use.
"""

import ctypes
import math
from functools import cache, partial, reduce
from operator import or_
from typing import Any

import numpy as np

from guardjit.compiler.elementwise import probes
from guardjit.compiler.elementwise.precise import vector_symbol
from guardjit.compiler.elementwise.precise.formulas import (
    ATTEMPTS,
    Attempt,
    is_small_exponent,
    whole_power,
)
from guardjit.compiler.elementwise.terms import FLOAT64, INT64, Term, libm, repeat
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.llvm import target
from guardjit.compiler.llvm.engine import MachineCode
from guardjit.compiler.llvm.lanes import Lane, Lanes
from guardjit.compiler.llvm.words import Word, Words
from guardjit.compiler.llvm.writer import Module, Writer

_CHUNK = 64  # One bit for each in a word.
_FEWEST_ELEMENTS = 32  # For which a loop is worth compiling.
_PARAMETERS = ("%operands", "%sizes", "%steps", "%data")
_INNER_LOOP = ctypes.PYFUNCTYPE(None, *[ctypes.c_void_p] * 4)
_TEST_COUNT = 4096
_TEST_SCALES = (1e-3, -0.7, 1.0, 2.0, -3.3, 7.0, -60.0, 600.0)
_SPECIAL_EXPONENTS = (-1.0, 0.0, 0.5, 1.0, 2.0)


class _Loop:
    def __init__(self, writer: Writer, symbol: str, attempt: Attempt) -> None:
        self._writer, self._words = writer, Words(writer)
        self._symbol, self._attempt = symbol, attempt
        self._width = 2 * writer.module.target.vector_bytes // FLOAT64.itemsize
        self._single, self._wide = Lanes(writer, 1), Lanes(writer, self._width)
        self._count = writer.let("load i64, ptr %sizes")
        count = 3 if symbol == "pow" else 2
        self._steps = [self._item("i64", "%steps", place) for place in range(count)]
        # The first operand and the result are contiguous; an exponent may have any step.
        steps: list[Word] = [8, *self._steps[1:-1], 8]
        self._runs = [(self._item("ptr", "%operands", k), step) for k, step in enumerate(steps)]
        # The result may overwrite an operand, so a chunk's operands are kept for recomputing.
        self._kept = [writer.stack(8 * _CHUNK) for _ in self._runs[:-1]]

    def _item(self, kind: str, table: str, place: int) -> str:
        return self._writer.let(f"load {kind}, ptr {self._writer.offset(table, 8 * place)}")

    def _place(self, run: tuple[str, Word], index: Word) -> str:
        return self._words.step(run[0], index, run[1])

    def _load(self, run: tuple[str, Word], index: Word) -> Lane:
        if run[1] == 8:
            return self._wide.load(FLOAT64, self._place(run, index))
        places = [self._place(run, self._words.add(index, lane)) for lane in range(self._width)]
        return self._wide.pack([self._single.load(FLOAT64, place) for place in places])

    def _call(self, operands: list[str], index: Word) -> None:
        terms = [Term(self._single, self._single.load(FLOAT64, place)) for place in operands]
        self._single.store(libm(self._symbol, *terms).lane, self._place(self._runs[-1], index))

    def _vector(self, start: Word, offset: Word, carried: list[str]) -> list[str]:
        """Returns the mask of the chunk so far."""
        wide = self._wide
        index, operands = self._words.add(start, offset), []
        for run, kept in zip(self._runs, self._kept, strict=False):
            vector = self._load(run, index)
            wide.store(vector, self._words.step(kept, offset, 8))
            operands.append(Term(wide, vector))
        result, doubtful = self._attempt(*operands)
        wide.store(result.lane, self._place(self._runs[-1], index))
        marks = doubtful.packed().binary("shl", Term(self._single, Lane(INT64, (str(offset),))))
        return [self._writer.let(f"or i64 {carried[0]}, {marks.text}")]

    def _chunk(self, stop: str, start: Word, carried: list[str]) -> tuple[Word, list[str]]:
        """Returns where the next chunk starts, and where the calls must take over."""
        words = self._words
        length = words.minimum(_CHUNK, words.subtract(stop, start))
        _, (mask,) = words.loop(
            (0, length), self._width, partial(self._vector, start), [("i64", "0")]
        )

        def recompute(pending: Term) -> list[Term]:
            lane = pending.intrinsic("cttz", more=[("i1", "true")]).text
            self._call([words.step(kept, lane, 8) for kept in self._kept], words.add(start, lane))
            return [pending & (pending - 1)]

        doubtful = Term(self._single, Lane(INT64, (mask,)))
        repeat([doubtful], Term.truth, recompute)
        # Where most elements are unusual, the formula is wasted.
        done = words.add(start, length)
        gives_up = doubtful.intrinsic("ctpop") > _CHUNK // 2
        return words.select(gives_up.text, stop, done), [str(done)]

    def is_unsuitable(self) -> str:
        """For strided runs, and for the scalar exponents that NumPy may not give to `pow`."""
        first, *exponent, last = [Term(self._single, Lane(INT64, (x,))) for x in self._steps]
        unsuitable = first.differs(8) | last.differs(8)
        for step in exponent:
            number = Term(self._single, self._single.load(FLOAT64, self._runs[1][0]))
            unsuitable |= step.equals(0) & reduce(or_, map(number.equals, _SPECIAL_EXPONENTS))
        return unsuitable.text

    def write(self) -> None:
        def one_by_one(index: Word, carried: list[str]) -> list[str]:
            self._call([self._place(run, index) for run in self._runs[:-1]], index)
            return []

        stop = self._writer.let(f"and i64 {self._count}, {-self._width}")
        _, (done,) = self._words.repeat((0, stop), partial(self._chunk, stop), [("i64", "0")])
        self._words.loop((done, self._count), 1, one_by_one)


def _compiled(symbol: str, whole_exponent: int, numpys_loop: int) -> MachineCode:
    """`whole_exponent` is zero if there is none."""
    writer = Writer(Module())
    attempt = partial(whole_power, whole_exponent) if whole_exponent else ATTEMPTS[symbol]
    loop = _Loop(writer, symbol, attempt)

    def delegate() -> list[str]:
        arguments = [("ptr", name) for name in _PARAMETERS]
        writer.call_pointer("void", f"inttoptr (i64 {numpys_loop} to ptr)", *arguments)
        return []

    def run() -> list[str]:
        loop.write()
        return []

    writer.choose(loop.is_unsuitable(), [], delegate, run)
    writer.do("ret void")
    name = writer.module.define(
        symbol + "_loop", "void", "ptr " + ", ptr ".join(_PARAMETERS), writer
    )
    return MachineCode(writer.module.text(), name)


def _test_operands(symbol: str) -> Any:
    """Rows of operands that cover the formula's tables, at several magnitudes and both signs."""
    fractions = probes.irregular(_TEST_COUNT // len(_TEST_SCALES))
    first = np.multiply.outer(_TEST_SCALES, fractions).ravel()
    if symbol == "pow":
        return np.array([abs(first), 6 * probes.irregular(first.size)[::-1] - 3])
    return np.array([abs(first) if symbol == "log" else first])


def _results(function: int, data: int, operands: Any) -> bytes:
    """What an inner loop gives on contiguous rows of doubles."""
    rows = np.concatenate([operands, np.zeros_like(operands[:1])])
    pointers = np.array([row.ctypes.data for row in rows], np.uintp)
    sizes, steps = np.array(rows.shape[1:], np.intp), np.full(len(rows), 8, np.intp)
    _INNER_LOOP(function)(pointers.ctypes.data, sizes.ctypes.data, steps.ctypes.data, data)
    return bytes(rows[-1].tobytes())


@cache
def _verified(
    symbol: str, whole_exponent: int, function: int, data: int, processor: target.Target
) -> MachineCode | None:
    """One of a dozen loops that all plans share, or None if it differs from NumPy's `function`."""
    with target.using(processor):
        code = _compiled(symbol, whole_exponent, function)
    operands = _test_operands(symbol)
    if whole_exponent:
        operands[1] = whole_exponent
    agrees = _results(code.address, data, operands) == _results(function, data, operands)
    return code if agrees else None


def quicker_loop(node: Value, function: int, data: int) -> tuple[int, int]:
    """The addresses of NumPy's inner loop for a node and of its data, or those of a better loop."""
    shape = node.array.shape if node.is_array else ()
    count = math.prod([size if isinstance(size, int) else _FEWEST_ELEMENTS for size in shape])
    if count < _FEWEST_ELEMENTS or not (symbol := vector_symbol(node)):
        return function, data
    exponent = node.args[-1].constant if symbol == "pow" else None
    whole = int(exponent) if exponent is not None and is_small_exponent(exponent) else 0
    code = _verified(symbol, whole, function, data, target.current())
    return function if code is None else code.address, data
