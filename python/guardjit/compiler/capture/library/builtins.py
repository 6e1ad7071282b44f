"""The built-in functions that are not just arithmetic."""

import functools
import math
import operator
import types
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import (
    boxing,
    calls,
    classes,
    constants,
    iteration,
    protocol,
    references,
)
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.objects.containers import lists, sequences, strings
from guardjit.compiler.capture.objects.containers.ranges import VirtualRange
from guardjit.compiler.capture.objects.iterators import products
from guardjit.compiler.capture.objects.iterators.enumerations import EnumerateIterator
from guardjit.compiler.capture.objects.iterators.zips import ZipIterator
from guardjit.compiler.capture.objects.namespaces import class_objects
from guardjit.compiler.capture.objects.numeric import arithmetic, unions
from guardjit.compiler.capture.objects.protocol import kind_of
from guardjit.compiler.capture.opcodes import operators
from guardjit.compiler.capture.state import merging, models
from guardjit.compiler.capture.state.machine import Machine, Outcome, will_raise
from guardjit.compiler.capture.state.profiles import Slot
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    HeapObject,
    Symbol,
    TaggedUnion,
    Unknown,
)
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.reasons import Decline


def _optional(item: Symbol) -> tuple[Symbol, ...]:
    return () if item is MISSING else (item,)


@stands_for(models.give_up)
def give_up(m: Machine, /) -> Symbol:
    raise Decline(reasons.UNKNOWN_OPERATION, "a mix of types")


# Types.


@stands_for(type)
def get_type(m: Machine, item: Symbol, /) -> Symbol:
    return classes.class_of(m, item)


@stands_for(issubclass)
def is_subclass(m: Machine, kind: Symbol, parents: Symbol, /) -> Symbol:
    if not issubclass(m.type_of(kind), type):
        raise will_raise(TypeError, "in issubclass")
    return any(
        classes.is_subclass(m, m.resolve(kind), p) for p in class_objects.alternatives(m, parents)
    )


@stands_for(isinstance)
def is_instance(m: Machine, item: Symbol, parents: Symbol, /) -> Symbol:
    kind = classes.class_of(m, item)
    if is_subclass(m, kind, parents):
        return True
    # A proxy may claim another class.
    claims = not classes.inherits(m, kind, "__class__", object)
    if (
        claims
        or m.type_of(classes.lookup(m, kind, "__getattribute__")) is not types.WrapperDescriptorType
    ):
        m.refuse("isinstance", item)
    if m.type_of(item) in weakref.ProxyTypes:
        m.refuse("isinstance", item)
    return False


@stands_for(callable)
def is_callable(m: Machine, item: Symbol, /) -> Symbol:
    return classes.lookup(m, classes.class_of(m, item), "__call__") is not MISSING


@stands_for(bool, operator.truth)
def to_bool(m: Machine, item: Symbol = False, /) -> Symbol:
    return protocol.truth(m, item)


def _parse(m: Machine, kind: type, text: Symbol, *rest: Symbol) -> Symbol:
    if kind is int and not rest and (code := strings.code_point(text)) is not None:
        digit = m.ints.subtract(code, ord("0"))
        m.builder.check(m.ints.within(digit, 10), reasons.SPECULATION)
        return digit
    if type(text := strings.realise(m, text)) is not HeapObject:
        return operators.fold(m, kind, *constants.value_of(m, (text, *rest)))
    call, known = Make(kind, text.handle, *constants.value_of(m, rest)), m.profiles.root(kind, Slot)
    m.profiles.add_objects(known, [kind(1)])
    return references.refine(m, m.once(lambda: boxing.build(m, call)), known)


def _converting(kind: type) -> Callable[..., Symbol]:
    def convert(m: Machine, /, *args: Symbol) -> Symbol:
        if args and type(args[0]) is not TaggedUnion and m.type_of(args[0]) is str:
            return _parse(m, kind, *args)
        return arithmetic.call(m, kind, args) if args else kind()

    return convert


for _kind in (int, float, complex):
    stands_for(_kind)(_converting(_kind))


@stands_for(ord)
def code_point(m: Machine, item: Symbol, /) -> Symbol:
    if m.type_of(item) not in strings.KINDS:
        m.refuse("ord", item)
    if (code := strings.code_of(m, item)) is None:
        raise will_raise(TypeError, "in ord")
    return code


@stands_for(chr)
def character(m: Machine, code: Symbol, /) -> Symbol:
    return strings.character(m, protocol.integer(m, code))


# Containers.


@stands_for(len)
def length(m: Machine, item: Symbol, /) -> Outcome:
    return kind_of(m, item).length(m, item)


@stands_for(slice)
def new_slice(m: Machine, first: Symbol, /, *rest: Symbol) -> Symbol:
    if len(rest) > 2:
        raise will_raise(TypeError, "in slice")
    return slice(first, *rest)


@stands_for(range)
def new_range(m: Machine, first: Symbol, stop: Symbol = MISSING, step: Symbol = 1, /) -> Symbol:
    given = (0, first, step) if stop is MISSING else (first, stop, step)
    parts = [protocol.integer(m, part) for part in given]
    m.builder.check(m.ints.negate(m.ints.equal(parts[2], 0)), reasons.WILL_RAISE)
    return range(*parts) if all(type(part) is int for part in parts) else VirtualRange(*parts)  # type: ignore[arg-type]


@stands_for(tuple)
def new_tuple(m: Machine, items: Symbol = (), /) -> Outcome:
    if m.type_of(items) in (tuple, list):
        return items if m.type_of(items) is tuple else sequences.as_tuple(m, items)
    iterator = iteration.start(m, items)
    if m.type_of(items) in (range, np.ndarray) or not iteration.can_roll(m, iterator):
        return tuple(iteration.items_of(m, items))
    if iteration.is_countable(m, iterator):
        return tuple(iteration.items_of(m, items))
    return calls.call_model(m, models.gathered, tuple, items)


@stands_for(list)
def new_list(m: Machine, items: Symbol = (), /) -> Outcome:
    if m.type_of(items) in (list, tuple) and sequences.is_long(m, items):
        return boxing.derive(m, list, Make(list, references.hold(m, items).handle), items)
    if iteration.is_countable(m, iteration.start(m, items)):
        return lists.new(m, iteration.items_of(m, items))
    return calls.call_model(m, models.collect, items)


# Iterators.


@stands_for(iter)
def new_iterator(m: Machine, items: Symbol, /) -> Outcome:
    return iteration.start_any(m, items)


@stands_for(models.as_iterator)
def as_iterator(m: Machine, item: Symbol, /) -> Symbol:
    if not iteration.is_iterator(m, item):
        raise Decline(reasons.UNKNOWN_ITERATOR, m.describe(item))
    return item


@stands_for(reversed)
def new_reversed(m: Machine, items: Symbol, /) -> Symbol:
    if calls.special(m, items, "__reversed__") is not MISSING:
        m.refuse("reversed", items)
    return iteration.start(m, items, forwards=False)


@stands_for(enumerate)
def new_enumerate(m: Machine, iterable: Symbol, start: Symbol = 0) -> Outcome:
    inner, count = iteration.start(m, iterable), protocol.integer(m, start)
    if iteration.is_generator(m, inner):
        return calls.call_model(m, models.numbered, inner, count)
    # Nothing else can advance an iterator made here, so its index can serve as the count.
    kind = m.type_of(iterable)
    return m.new(EnumerateIterator(inner, count, shares_index=kind is np.ndarray or kind is tuple))


@stands_for(zip)
def new_zip(m: Machine, /, *iterables: Symbol, strict: Symbol = False) -> Symbol:
    parts = [iteration.start(m, iterable) for iterable in iterables]
    beneath = [ref for part in parts for ref, _ in iteration.beneath(m, part)]
    if len(set(beneath)) < len(beneath) or any(iteration.is_generator(m, ref) for ref in beneath):
        raise Decline(reasons.UNKNOWN_ITERATOR, "zip of a generator, or of one iterator twice")
    return m.new(ZipIterator(tuple(parts), strict=bool(constants.value_of(m, strict))))


@stands_for(map)
def new_map(m: Machine, function: Symbol, first: Symbol, /, *rest: Symbol) -> Outcome:
    if rest:
        return calls.call_model(m, models.star_mapped, function, new_zip(m, first, *rest))
    return calls.call_model(m, models.mapped, function, iteration.start(m, first))


@stands_for(filter)
def new_filter(m: Machine, function: Symbol, items: Symbol, /) -> Outcome:
    return calls.call_model(m, models.filtered, function, iteration.start(m, items))


@stands_for(np.ndindex)
def new_indices(m: Machine, /, *shape: Symbol) -> Symbol:
    sizes = (
        sequences.items(m, shape[0]) if len(shape) == 1 and classes.is_tuple(m, shape[0]) else shape
    )
    for size in sizes:
        if m.type_of(size) is bool or m.type_of(size) is np.ndarray:  # NumPy's versions differ.
            m.refuse("np.ndindex", size)
        m.builder.check(m.ints.at_most(0, protocol.integer(m, size)), reasons.WILL_RAISE)
    return products.new(m, [new_range(m, size) for size in sizes], is_ndindex=True)


@stands_for(next)
def advance(m: Machine, items: Symbol, default: Symbol = MISSING, /) -> Outcome:
    if iteration.is_generator(m, items):
        return calls.call_model(m, models.following, items, _optional(default))
    if not iteration.is_iterator(m, items):
        raise Decline(reasons.UNKNOWN_ITERATOR, m.describe(items))
    if m.choose(iteration.has_more(m, items), guard=False):
        return iteration.take(m, items)
    if default is MISSING:
        raise will_raise(StopIteration)
    iteration.exhaust(m, items)
    return default


# Reductions.


@stands_for(sum)
def total(m: Machine, items: Symbol, /, start: Symbol = 0) -> Outcome:
    if m.type_of(start) in (str, bytes, Unknown, complex):
        m.refuse("sum", start)
    return calls.call_model(m, models.total, items, start)


@stands_for(math.prod)
def product(m: Machine, items: Symbol, /, *, start: Symbol = 1) -> Outcome:
    return calls.call_model(m, models.product, items, start)


@stands_for(functools.reduce)
def reduce(m: Machine, function: Symbol, items: Symbol, start: Symbol = MISSING, /) -> Outcome:
    return calls.call_model(m, models.fold, function, items, _optional(start))


@stands_for(any)
def any_of(m: Machine, items: Symbol, /) -> Outcome:
    return calls.call_model(m, models.any_of, items)


@stands_for(all)
def all_of(m: Machine, items: Symbol, /) -> Outcome:
    return calls.call_model(m, models.all_of, items)


def _extreme(function: Any, beats: Any) -> Callable[..., Outcome]:
    def pick(
        m: Machine, first: Symbol, /, *rest: Symbol, key: Symbol = None, default: Symbol = MISSING
    ) -> Outcome:
        if rest and default is not MISSING:
            raise will_raise(TypeError, f"in {function.__name__}")
        if not rest and m.type_of(first) in (tuple, list) and not sequences.is_long(m, first):
            content = sequences.items(m, first)
        else:
            content = [first, *rest] if rest else []
        keeps_objects = m.hints.searches_merged_float
        if (
            key is None
            and len(content) > 1
            and not keeps_objects
            and unions.are_mixed_floats(m, content)
        ):
            if TaggedUnion in map(type, content) or not merging.is_in_small_loop(m.state):
                return unions.extreme(m, beats, content)
        kinds = [m.type_of(item) for item in content]
        if key is not None or len(content) < 2 or not all(map(classes.is_number, kinds)):
            items = tuple(content) if rest else first
            return calls.call_model(m, models.extreme, items, beats, key, _optional(default))
        best = content[0]
        for item in content[1:]:
            if m.type_of(best) is m.type_of(item) and not keeps_objects:
                best = arithmetic.call(m, function, (best, item))
            elif m.choose(protocol.truth(m, arithmetic.call(m, beats, (item, best)))):
                best = item
        return best

    return pick


stands_for(min)(_extreme(min, operator.lt))
stands_for(max)(_extreme(max, operator.gt))
