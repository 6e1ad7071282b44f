"""Numbers in registers: one, or a vector of them, of any supported dtype."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from guardjit.compiler.llvm.writer import Writer

DType = np.dtype[Any]


class Lane(NamedTuple):
    """LLVM values of one dtype. Booleans are `i1`; complex numbers have two parts."""

    dtype: DType
    parts: tuple[str, ...]
    constant: Any = None  # The number in every lane, if it is known.

    @property
    def text(self) -> str:
        return self.parts[0]


def part_type(dtype: DType) -> str:
    """The LLVM type of one part of one element, in a register.

    A dtype that is computed as another, as `float16` is, has its stored bits held as an integer.
    """
    if dtype.char in "fdFD" and dtype.isnative:
        return "float" if dtype.char in "fF" else "double"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def part_count(dtype: DType) -> int:
    return 2 if dtype.kind == "c" else 1


def _literal(dtype: DType, number: Any) -> str:
    if dtype.kind in "fc":
        exact = np.float32(number) if dtype.char in "fF" else number
        return "0x" + struct.pack(">d", float(exact)).hex().upper()
    if dtype.kind == "b":
        return "true" if number else "false"
    half = 1 << (8 * dtype.itemsize - 1)
    return str((int(number) + half) % (2 * half) - half)


def _no_exit(condition: str) -> None:
    raise AssertionError("only a scalar operation whose record says so may exit")


class Lanes:
    """Writes operations on `width` elements at a time; a width of one gives plain scalars."""

    def __init__(
        self,
        writer: Writer,
        width: int,
        exit_if: Callable[[str], None] = _no_exit,
        flags_matter: bool = True,
    ) -> None:
        self.writer = writer
        self.target = writer.module.target
        self.width = width
        self.any_order = (
            False  # Complex numbers may be loaded and stored in another order of lanes.
        )
        self.exit_if = exit_if  # Takes the operation's side exit if the `i1` is true.
        self.flags_matter = flags_matter  # False if the plan never reads the floating-point flags.

    def vector(self, scalar: str) -> str:
        return scalar if self.width == 1 else f"<{self.width} x {scalar}>"

    def type(self, dtype: DType) -> str:
        return self.vector(part_type(dtype))

    def suffix(self, dtype: DType) -> str:
        """The type as it appears in the names of intrinsics."""
        scalar = part_type(dtype)
        scalar = {"float": "f32", "double": "f64"}.get(scalar, scalar)
        return scalar if self.width == 1 else f"v{self.width}{scalar}"

    def constant(self, dtype: DType, number: Any) -> Lane:
        numbers = (number.real, number.imag) if dtype.kind == "c" else (number,)
        parts = [_literal(dtype, part) for part in numbers]
        if self.width > 1:
            parts = [f"splat ({part_type(dtype)} {part})" for part in parts]
        return Lane(dtype, tuple(parts), number)

    def splat(self, scalar: Lane) -> Lane:
        if scalar.constant is not None:
            return self.constant(scalar.dtype, scalar.constant)
        if self.width == 1:
            return scalar
        kind, element, parts = self.type(scalar.dtype), part_type(scalar.dtype), []
        for part in scalar.parts:
            first = self.writer.let(f"insertelement {kind} poison, {element} {part}, i32 0")
            parts.append(self.shuffle(kind, first, "poison", [0] * self.width))
        return Lane(scalar.dtype, tuple(parts))

    def shuffle(self, kind: str, first: str, second: str, picks: list[int]) -> str:
        mask = f"<{len(picks)} x i32> <{', '.join([f'i32 {pick}' for pick in picks])}>"
        return self.writer.let(f"shufflevector {kind} {first}, {kind} {second}, {mask}")

    def select(self, condition: str, then: Lane, otherwise: Lane) -> Lane:
        kind, mask = self.type(then.dtype), self.vector("i1")
        parts = [
            self.writer.let(f"select {mask} {condition}, {kind} {first}, {kind} {second}")
            for first, second in zip(then.parts, otherwise.parts, strict=True)
        ]
        return Lane(then.dtype, tuple(parts))

    def element(self, vector: Lane, index: int) -> Lane:
        if self.width == 1:
            return vector
        kind = self.type(vector.dtype)
        parts = [self.writer.let(f"extractelement {kind} {p}, i32 {index}") for p in vector.parts]
        return Lane(vector.dtype, tuple(parts))

    def pack(self, elements: list[Lane]) -> Lane:
        """A vector of `width` scalars."""
        if self.width == 1:
            return elements[0]
        dtype = elements[0].dtype
        kind, scalar, parts = self.type(dtype), part_type(dtype), []
        for part in range(part_count(dtype)):
            text = "poison"
            for index, element in enumerate(elements):
                item = f"{scalar} {element.parts[part]}"
                text = self.writer.let(f"insertelement {kind} {text}, {item}, i32 {index}")
            parts.append(text)
        return Lane(dtype, tuple(parts))

    def _elements(self, dtype: DType) -> list[int]:
        """Which complex number of a run each lane holds."""
        half = 16 // dtype.itemsize  # In half of a 256-bit register.
        if not self.any_order or self.width < 4 * half or self.target.vector_bytes != 32:
            return list(range(self.width))
        # The order that unpacking two registers gives, as that moves nothing between halves.
        starts = [
            group + half * k for group in range(0, self.width, 4 * half) for k in (0, 2, 1, 3)
        ]
        return [start + k for start in starts for k in range(half)]

    def load(self, dtype: DType, pointer: str) -> Lane:
        """Read consecutive elements, at any alignment."""
        let = self.writer.let
        if dtype.kind == "b":
            stored = self.vector("i8")
            raw = let(f"load {stored}, ptr {pointer}, align 1")
            return Lane(dtype, (let(f"icmp ne {stored} {raw}, zeroinitializer"),))
        if dtype.kind != "c":
            return Lane(dtype, (let(f"load {self.type(dtype)}, ptr {pointer}, align 1"),))
        count = 2 * self.width
        kind = f"<{count} x {part_type(dtype)}>"
        raw = let(f"load {kind}, ptr {pointer}, align 1")
        if self.width == 1:
            return Lane(dtype, tuple(let(f"extractelement {kind} {raw}, i32 {i}") for i in (0, 1)))
        halves = [
            self.shuffle(kind, raw, "poison", [2 * k + i for k in self._elements(dtype)])
            for i in (0, 1)
        ]
        return Lane(dtype, tuple(halves))

    def store(self, value: Lane, pointer: str, mask: str | None = None) -> None:
        """Write consecutive elements, or those that a vector of `i1` selects."""
        dtype, text = value.dtype, value.text
        kind = self.type(dtype)
        if dtype.kind == "b":
            text = self.writer.let(f"zext {kind} {text} to {self.vector('i8')}")
            kind = self.vector("i8")
        elif dtype.kind == "c" and self.width == 1:
            second = self.writer.offset(pointer, dtype.itemsize // 2)
            self.writer.do(f"store {kind} {value.parts[1]}, ptr {second}, align 1")
        elif dtype.kind == "c":
            lanes = map(self._elements(dtype).index, range(self.width))
            picks = [lane + half for lane in lanes for half in (0, self.width)]
            text = self.shuffle(kind, text, value.parts[1], picks)
            kind = f"<{2 * self.width} x {part_type(dtype)}>"
            twice = [pick % self.width for pick in picks]
            mask = mask and self.shuffle(self.vector("i1"), mask, "poison", twice)
        if mask:
            count, stored = self.width * part_count(dtype), kind[:-1].split()[-1]
            suffix = {"float": "f32", "double": "f64"}.get(stored, stored)
            operands = (kind, text), ("ptr", pointer), ("i32", "1"), (f"<{count} x i1>", mask)
            self.writer.call("void", f"llvm.masked.store.v{count}{suffix}.p0", *operands)
            return
        # Volatile, or LLVM makes a select of the old elements a masked store, which is very slow.
        store = "store" if self.width == 1 else "store volatile"
        self.writer.do(f"{store} {kind} {text}, ptr {pointer}, align 1")
