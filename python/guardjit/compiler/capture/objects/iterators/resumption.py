"""Takes back the portable iterators that an earlier exit handed to Python."""

from guardjit import _cache
from guardjit.compiler.capture.deopt.portable_iterators import Indexed, Paired
from guardjit.compiler.capture.objects import protocol
from guardjit.compiler.capture.objects.containers import sequence_iterators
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
    if kind is not Indexed and kind is not Paired:
        return item
    m.type_of(item)
    count = int(source.own_attr("parts").stored_length())
    first, *rest = [guarded(source.own_attr("parts").stored_item(i)) for i in range(count)]
    inner = [take_back(m, part) for part in rest]
    if not all(type(part) is Ref for part in inner):
        return item
    if kind is Paired:
        return m.new(ZipIterator(tuple(map(ref_of, inner)), bool(m.resolve(first))))
    array, indices = sequence_iterators.as_array(m, first), m.record(inner[0], RangeIteratorObject)
    if array is None or not array.array.shape:
        return item
    # The shape of the array may have been set in the meantime.
    size = array.array.shape[0]
    if not indices.rising and not m.builder.decide(m.ints.less(indices.position, size)):
        return item
    return m.new(SequenceIterator(first, indices.position, indices.rising))
