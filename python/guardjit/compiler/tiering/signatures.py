"""A rough outline of a call's arguments, within which one verdict on its speed is taken to hold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from guardjit.compiler.capture_frame import CaptureFrame, CaptureSource
from guardjit.compiler.tiering.parameters import CASE_GROWTH, CASE_SLACK
from guardjit.guards.symbolic import SymInt


class Outline(NamedTuple):
    """One argument. It holds nothing of the user's."""

    kind: str
    switch: bool | None
    limits: tuple[int, ...]


Case = tuple[Outline, ...]


def case_of(arguments: Sequence[Any]) -> Case:
    """Outline the calls that resemble this one."""
    return tuple(
        Outline(*_identity(value), tuple(size * CASE_GROWTH + CASE_SLACK for size in _sizes(value)))
        for value in arguments
    )


def guard_case(frame: CaptureFrame, case: Case) -> bool:
    """If the frame's call is within the outline, guard that later ones are too."""
    sources = [frame.argument(position) for position in range(len(case))]
    if not all(map(_fits, (source.peek() for source in sources), case)):
        return False
    for source, outline in zip(sources, case, strict=True):
        if source.guard_type() is bool:
            source.guard_value()
        for size, limit in zip(_symbolic_sizes(source), outline.limits, strict=True):
            bool(size <= limit)
    return True


def _fits(value: Any, outline: Outline) -> bool:
    sizes = _sizes(value)
    return (*_identity(value), len(sizes)) == (*outline[:2], len(outline.limits)) and all(
        size <= limit for size, limit in zip(sizes, outline.limits, strict=True)
    )


def _identity(value: Any) -> tuple[str, bool | None]:
    kind = type(value)
    return type.__dict__["__qualname__"].__get__(kind), value if kind is bool else None


def _sizes(value: Any) -> tuple[int, ...]:
    kind = type(value)
    if kind is np.ndarray or kind is np.memmap:
        return tuple(value.shape)
    if kind is int:
        return (abs(value),) if abs(value) < 2**56 else ()
    return (len(value),) if kind is list or kind is tuple or kind is dict else ()


def _symbolic_sizes(source: CaptureSource) -> list[SymInt]:
    kind, count = type(source.peek()), len(_sizes(source.peek()))
    if kind is np.ndarray or kind is np.memmap:
        return [source.size(axis) for axis in range(count)]
    return [abs(source.integer()) if kind is int else source.stored_length()] if count else []
