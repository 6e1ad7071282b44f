"""Builtins that loop or call back, written in Python to be inlined in their place.

They are never run. Python cannot take over inside one, so whatever stops the capture of a model
makes a break at the call of the builtin instead.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from math import isfinite
from types import CodeType
from typing import Any

# Since 3.12, `sum` corrects the rounding of Python floats.
_COMPENSATES = sum([1e100, 1.0, -1e100]) == 1.0


def is_model(code: CodeType) -> bool:
    return code.co_filename == is_model.__code__.co_filename


def give_up() -> None:
    """Stops the capture of the model that calls it."""


def collect(items: Iterable[Any], most: int | None = None) -> list[Any]:
    collected: list[Any] = []
    for item in items:
        if most is not None and len(collected) == most:
            raise ValueError
        collected.append(item)
    return collected


def extend(target: list[Any], items: Iterable[Any]) -> None:
    for item in items:
        target.append(item)


def update(target: dict[Any, Any], items: Iterable[Any], keywords: Iterable[Any]) -> None:
    for key, value in items:
        target[key] = value
    for key, value in keywords:
        target[key] = value


def mapping(items: Iterable[Any], keywords: Iterable[Any]) -> dict[Any, Any]:
    """`dict`."""
    made: dict[Any, Any] = {}
    update(made, items, keywords)
    return made


def total(items: Iterable[Any], start: Any = 0) -> Any:
    error, exact = 0.0, type(start) is int or type(start) is float
    for item in items:
        if _COMPENSATES and exact and type(start) is float and type(item) is float:
            following = start + item
            if abs(start) >= abs(item):
                error += (start - following) + item
            else:
                error += (item - following) + start
            start = following
            continue
        if _COMPENSATES:
            if type(item) is complex or (type(start) is float and isinstance(item, int)):
                give_up()  # What is corrected here differs from one version to the next.
            if type(start) is float:  # Nothing is corrected once another type has come between.
                start, error, exact = _corrected(start, error), 0.0, False
        start = start + item
    return _corrected(start, error) if _COMPENSATES else start


def _corrected(value: Any, error: float) -> Any:
    if type(value) is float and error and isfinite(error):
        return value + error
    return value


def extreme(items: Iterable[Any], beats: Callable[[Any, Any], Any], key: Any, default: Any) -> Any:
    """`min` or `max`. `default` is a tuple of no or one item."""
    best = score = None
    for item in items:
        candidate = item if key is None else key(item)
        if best is None or beats(candidate, score):
            best, score = (item,), candidate
    return default[0] if best is None else best[0]


def any_of(items: Iterable[Any]) -> bool:
    for item in items:
        if item:
            return True
    return False


def all_of(items: Iterable[Any]) -> bool:
    for item in items:
        if not item:
            return False
    return True


def following(items: Iterator[Any], default: Any) -> Any:
    """`next`. `default` is a tuple of no or one item."""
    for item in items:
        return item
    return default[0]


def fold(function: Callable[[Any, Any], Any], items: Iterable[Any], start: Any) -> Any:
    """`functools.reduce`. `start` is a tuple of no or one item."""
    for item in items:
        start = (function(start[0], item),) if start else (item,)
    return start[0]


def product(items: Iterable[Any], start: Any) -> Any:
    for item in items:
        start = start * item
    return start


def numbered(items: Iterable[Any], count: int) -> Iterator[tuple[int, Any]]:
    for item in items:
        yield count, item
        count += 1


def mapped(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        yield function(item)


def star_mapped(function: Callable[..., Any], items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        yield function(*item)


def filtered(function: Any, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if item if function is None else function(item):
            yield item


# What an exit builds in the place of these generators.
ITERATORS: dict[CodeType, Callable[..., Any]] = {
    numbered.__code__: enumerate,
    mapped.__code__: map,
    star_mapped.__code__: starmap,
    filtered.__code__: filter,
}


def pairs(first: Iterable[Any], second: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    for left in first:
        for right in second:
            yield left, right


def triples(first: Any, second: Any, third: Any) -> Iterator[tuple[Any, Any, Any]]:
    for left in first:
        for middle in second:
            for right in third:
                yield left, middle, right


def chained(iterables: Iterable[Iterable[Any]]) -> Iterator[Any]:
    for items in iterables:
        for item in items:  # noqa: UP028
            yield item


def neighbours(items: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    previous: tuple[Any, ...] = ()
    for item in items:
        if previous:
            yield previous[0], item
        previous = (item,)


def running_sums(items: Iterable[Any]) -> Iterator[Any]:
    total: tuple[Any, ...] = ()
    for item in items:
        total = (total[0] + item,) if total else (item,)
        yield total[0]


def joined(separator: str, items: Iterable[str]) -> str:
    return separator.join(list(items))


def unequal(method: Callable[..., Any], left: Any, right: Any) -> bool:
    """`object.__ne__`, for a class that defines `__eq__`."""
    return not operate(method, left, right)


def operate(method: Callable[..., Any], *operands: Any) -> Any:
    """An operator that a class defines."""
    result = method(*operands)
    if result is NotImplemented:
        give_up()
    return result


def as_iterator(item: Any) -> Any:
    """Stops the capture of the model that calls it, unless this is an iterator."""


def iterate(method: Callable[[], Any]) -> Any:
    """`iter` of an object whose class defines it."""
    return as_iterator(method())


def measure(method: Callable[[], Any]) -> int:
    """`len` of an object whose class defines it."""
    length = method()
    if type(length) is not int or length < 0:
        give_up()
    return length  # type: ignore[no-any-return]


def gathered(kind: Callable[..., Any], items: Iterable[Any], *rest: Any) -> Any:
    """A container made from any iterable."""
    return kind(list(items), *rest)


def inserted(mapping: Any, key: Any, value: Any) -> Any:
    """Stores an item, and gives the value. A model that writes must end with the call that does."""


def missing(mapping: Any, key: Any, factory: Callable[[], Any]) -> Any:
    """`defaultdict.__missing__`."""
    return inserted(mapping, key, factory())


def bisect(items: Any, wanted: Any, low: Any, high: Any, key: Any, right: bool) -> Any:
    if high is None:
        high = len(items)
    if type(low) is not int or type(high) is not int or low < 0 or high < 0:
        raise ValueError
    while low < high:
        middle = (low + high) // 2
        found = items[middle] if key is None else key(items[middle])
        if wanted < found if right else not found < wanted:
            high = middle
        else:
            low = middle + 1
    return low


def insort(items: list[Any], item: Any, low: Any, high: Any, key: Any, right: bool) -> None:
    return items.insert(
        bisect(items, item if key is None else key(item), low, high, key, right), item
    )


def order_by(items: list[Any], keys: list[Any], reverse: bool) -> Any:
    """Gives a new list of the items, in the order of their keys."""


def ordered(items: Iterable[Any], key: Any, reverse: bool) -> Any:
    """`sorted`."""
    listed = list(items)
    return order_by(listed, listed if key is None else list(map(key, listed)), reverse)


def rearrange(target: list[Any], items: list[Any]) -> Any:
    """Puts the items of a list in another order."""


def sort(items: list[Any], key: Any, reverse: bool) -> Any:
    in_order = ordered(items, key, reverse)
    return rearrange(items, in_order)  # So `items` is live meanwhile, for `rule_out_sorting`.
