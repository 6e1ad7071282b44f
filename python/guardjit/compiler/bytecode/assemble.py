"""Turns a list of steps back into a code object."""

import dis
import functools
import inspect
from itertools import accumulate, groupby
from types import CodeType
from typing import Any

from guardjit.compiler.bytecode.native import VERSION, Step

# A function made of nested code that is no method is freed at once, even without a GIL.
_METHOD_FLAG = getattr(inspect, "CO_METHOD", 0)
_DROPPED_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | _METHOD_FLAG

# An OSR entry needs one slot, and so does a step that was split.
_STACK_MARGIN = 2


def assemble(steps: list[Step], constants: list[Any], original: CodeType) -> CodeType:
    """Make code with the original's name, file and frame layout. It takes only its positionals."""
    import bytecode  # Slow to load, and most programs never resume.

    names = _directed_names(steps)
    arguments, offsets = _lay_out(steps, names)
    listing = bytecode.ConcreteBytecode()
    cache = bytecode.ConcreteInstr("CACHE", 0)
    units = []
    places: dict[object, bytecode.instr.InstrLocation] = {}
    for step, name, argument in zip(steps, names, arguments, strict=True):
        if (place := places.get(step.position)) is None:
            place = places[step.position] = bytecode.instr.InstrLocation(*_valid(step))
        given: Any = argument if dis.opmap[name] in _HAS_ARGUMENT else bytecode.instr.UNSET
        units += [bytecode.ConcreteInstr(name, given, location=place), *[cache] * _caches(name)]
    listing.extend(units)
    listing.first_lineno = original.co_firstlineno
    start = dict(zip(steps, offsets, strict=False))
    for step in steps:
        step.destination = start[step.target] if step.target else -1
    for catch, run in groupby(range(len(steps)), key=lambda n: steps[n].catch):
        if catch is not None:
            covered = list(run)
            first, last = offsets[covered[0]], offsets[covered[-1] + 1] - 1
            entry = (first, last, start[catch.target], catch.depth, catch.pushes_offset)
            listing.exception_table.append(bytecode.concrete.ExceptionTableEntry(*entry))
    listing.consts, listing.names = constants, list(original.co_names)
    listing.varnames = list(original.co_varnames)
    listing.cellvars, listing.freevars = list(original.co_cellvars), list(original.co_freevars)
    listing.argcount, listing.posonlyargcount = original.co_argcount, original.co_posonlyargcount
    listing.name, listing.qualname = original.co_name, original.co_qualname
    listing.filename = original.co_filename
    listing.flags = bytecode.CompilerFlags(original.co_flags & ~_DROPPED_FLAGS | inspect.CO_NESTED)
    stack_size = original.co_stacksize + _STACK_MARGIN
    return listing.to_code(stack_size, compute_exception_stack_depths=False)


_HAS_ARGUMENT = frozenset(getattr(dis, "hasarg", range(dis.HAVE_ARGUMENT, 256)))


def _valid(step: Step) -> tuple[int | None, int | None, int | None, int | None]:
    """Keep only the line of a position that is incomplete or runs backwards."""
    line, last_line, column, last_column = step.position
    if line is None or last_line is None or column is None or last_column is None:
        return line, line, None, None
    return step.position if (line, column) <= (last_line, last_column) else (line, line, None, None)


@functools.cache
def _caches(name: str) -> int:
    table = dis._inline_cache_entries  # type: ignore[attr-defined]
    return int(table.get(name, 0) if VERSION >= (3, 13) else table[dis.opmap[name]])


def _directed_names(steps: list[Step]) -> list[str]:
    order = {step: n for n, step in enumerate(steps)}
    return [
        _directed(step.name, order[step.target] > n) if step.target else step.name
        for n, step in enumerate(steps)
    ]


def _directed(name: str, is_forward: bool) -> str:
    if name.startswith("JUMP"):
        return "JUMP_FORWARD" if is_forward else name.replace("JUMP", "JUMP_BACKWARD")
    if VERSION == (3, 11):
        return name.replace("JUMP", "JUMP_FORWARD" if is_forward else "JUMP_BACKWARD")
    return name


def _lay_out(steps: list[Step], names: list[str]) -> tuple[list[int], list[int]]:
    """Give each step's argument and offset. A long jump needs a prefix, which moves others."""
    order = {step: n for n, step in enumerate(steps)}
    jumps = [(n, order[step.target]) for n, step in enumerate(steps) if step.target]
    arguments = [0 if step.target else step.arg for step in steps]
    plain_sizes = [1 + _caches(name) for name in names]
    offsets: list[int] = []
    while True:
        pairs = zip(plain_sizes, arguments, strict=True)
        sizes = [size + _prefixes(arg) if arg > 255 else size for size, arg in pairs]
        before, offsets = offsets, [0, *accumulate(sizes)]
        if offsets == before:
            return arguments, offsets
        for source, target in jumps:
            arguments[source] = abs(offsets[target] - offsets[source + 1])


def _prefixes(argument: int) -> int:
    return max(argument.bit_length() - 1, 0) // 8
