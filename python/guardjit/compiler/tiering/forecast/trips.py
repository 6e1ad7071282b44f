"""Counts the items left in an iterator, which is not advanced. None of the user's code is run."""

import gc
import operator
import sys
from types import GeneratorType
from typing import Any

from guardjit import _cache
from guardjit.compiler.tiering import outline

UNKNOWN = -1

_CONTAINERS: list[Any] = [range(0), [], (), {}, {}.values(), {}.items()]
_SIZED = [type(iter(each)) for each in _CONTAINERS]
_BY_INDEX = type(iter(type("Sequence", (), {"__getitem__": None})()))


def count_trips(iterator: Any) -> int:
    kind = type(iterator)
    if any(kind is sized for sized in _SIZED) or (kind is _BY_INDEX and _is_over_array(iterator)):
        return operator.length_hint(iterator)
    if kind is _cache.RangeIterator:
        return max(0, -int((iterator.next - iterator.stop) // iterator.step))
    if kind is _cache.SequenceIterator:
        size = operator.length_hint(iterator.sequence)
        return max(0, int(size - iterator.next if iterator.forwards else iterator.next + 1))
    if kind is _cache.ZipIterator:
        return min(map(count_trips, iterator.parts[1:]), default=0)
    if kind is zip:
        return min(map(count_trips, iterator.__reduce__()[1]), default=0)
    if kind is enumerate:
        return count_trips(iterator.__reduce__()[1][0])
    return _count_in_generator(iterator) if kind is GeneratorType else UNKNOWN


def _is_over_array(iterator: Any) -> bool:
    """NumPy is not imported for this."""
    return type(iterator.__reduce__()[1][0]) is getattr(sys.modules.get("numpy"), "ndarray", None)


def _count_in_generator(generator: Any) -> int:
    """One such as a progress bar is counted by the loop in which it is suspended."""
    if not generator.gi_suspended:
        return UNKNOWN
    code, offset = generator.gi_code, generator.gi_frame.f_lasti // 2
    nests = [nest for nest in outline.nests_of(code) if nest.start <= offset < nest.end]
    parts = [part for part in gc.get_referents(generator) if type(part) is not GeneratorType]
    known = [count for count in map(count_trips, parts) if count != UNKNOWN]
    is_sure = len(known) == 1 and nests and outline.runs_to_its_end(code, nests[0])
    return known[0] if is_sure else UNKNOWN
