"""Takes back the portable iterators that a frame brings to an OSR entry."""

from guardjit import _cache
from guardjit.compiler.capture.objects import protocol
from guardjit.compiler.capture.objects.containers import sequence_iterators, sequences
from guardjit.compiler.capture.objects.containers.ranges import RangeIteratorObject
from guardjit.compiler.capture.objects.containers.sequence_iterators import SequenceIterator
from guardjit.compiler.capture.objects.iterators.zips import ZipIterator
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Ref, Symbol, ref_of, source_of


def take_back(m: Machine, item: Symbol) -> Symbol:
    """A portable iterator as a record. Any other guarded input is given back as it is."""
    kind, source, guarded = type(m.peek(item)), source_of(item), m.inputs.guarded
    if kind is _cache.RangeIterator:
        m.type_of(item)
        start, stop = (protocol.integer(m, guarded(source.attr(name))) for name in ("next", "stop"))
        if m.builder.decide(m.ints.at_most(0, start)):
            m.ints.assume(start, 0)
        step = source.attr("step").guard_value()
        return m.new(RangeIteratorObject(start, stop, step, start, step > 0))
    if kind is _cache.SequenceIterator:
        m.type_of(item)
        return _over_sequence(m, item)
    if kind is not _cache.ZipIterator:
        return item
    m.type_of(item)
    parts = source.attr("parts")
    strict, *rest = [guarded(parts.stored_item(i)) for i in range(int(parts.stored_length()))]
    inner = [take_back(m, part) for part in rest]
    if not all(type(part) is Ref for part in inner):
        return item
    return m.new(ZipIterator(tuple(map(ref_of, inner)), bool(m.resolve(strict))))


def _over_sequence(m: Machine, item: Symbol) -> Symbol:
    source, guarded = source_of(item), m.inputs.guarded
    sequence = guarded(source.attr("sequence"))
    array = sequence_iterators.as_array(m, sequence)
    if array is None and not (
        m.type_of(sequence) in (list, tuple) and sequences.is_long(m, sequence)
    ):
        return item
    forwards = bool(source.attr("forwards").guard_value())
    position = protocol.integer(m, guarded(source.attr("next")))
    if array is not None:
        # The shape of the array may have been set in the meantime.
        shape = array.array.shape
        if not shape or not (forwards or m.builder.decide(m.ints.less(position, shape[0]))):
            return item
    if forwards:
        if not m.builder.decide(m.ints.at_most(0, position)):
            return item
        m.ints.assume(position, 0)
    return m.new(SequenceIterator(sequence, position, forwards))
