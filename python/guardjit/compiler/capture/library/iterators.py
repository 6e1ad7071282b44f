"""`itertools`."""

import itertools

from guardjit.compiler import reasons
from guardjit.compiler.capture.objects import calls, heap_calls, iteration, protocol, references
from guardjit.compiler.capture.objects.calls import stands_for
from guardjit.compiler.capture.objects.containers import sequences
from guardjit.compiler.capture.objects.iterators import products
from guardjit.compiler.capture.objects.iterators.combinations import CombinationsIterator
from guardjit.compiler.capture.state import models
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import Symbol
from guardjit.compiler.reasons import Decline

_MOST_REPEATS = 8


def _pool(m: Machine, items: Symbol) -> Symbol:
    """The tuple into which CPython copies an iterable before it begins, on the heap."""
    if m.type_of(items) not in (list, tuple, range):
        raise Decline(reasons.UNKNOWN_ITERATOR, f"a pool of type {m.type_of(items).__name__}")
    if m.type_of(items) is range or sequences.is_long(m, items):
        return sequences.copy_to_tuple(m, items)
    return heap_calls.held(m, tuple(sequences.items(m, items)))


def _count(m: Machine, count: Symbol) -> int:
    fixed: int = m.builder.fix(protocol.integer(m, count))
    if not 0 < fixed <= _MOST_REPEATS:
        raise Decline(reasons.UNKNOWN_ITERATOR, f"itertools making tuples of {fixed}")
    return fixed


@stands_for(itertools.product)
def new_product(m: Machine, /, *pools: Symbol, repeat: Symbol = 1) -> Outcome:
    count, kinds = _count(m, repeat), {m.type_of(pool) for pool in pools}
    if tuple in kinds and kinds <= {range, tuple} and len(pools) * count in (2, 3):
        if not any(sequences.is_long(m, pool) for pool in pools if m.type_of(pool) is tuple):
            model = models.pairs if len(pools) * count == 2 else models.triples
            return calls.call_model(m, model, *pools * count)  # Unrolled, so items may be unlike.
    axes = [pool if m.type_of(pool) is range else _pool(m, pool) for pool in pools]
    return products.new(m, axes * count, is_ndindex=False)


@stands_for(itertools.combinations)
def new_combinations(m: Machine, iterable: Symbol, r: Symbol) -> Symbol:
    count, pool = _count(m, r), _pool(m, iterable)
    spare = m.ints.subtract(references.count(m, pool), count)
    return m.new(CombinationsIterator(pool, spare, tuple(range(count)), 0))


@stands_for(itertools.chain)
def new_chain(m: Machine, /, *iterables: Symbol) -> Outcome:
    return calls.call_model(m, models.chained, iterables)


@stands_for(itertools.pairwise)
def new_pairwise(m: Machine, items: Symbol, /) -> Outcome:
    return calls.call_model(m, models.neighbours, iteration.start(m, items))


@stands_for(itertools.accumulate)
def new_accumulate(m: Machine, items: Symbol, /) -> Outcome:
    return calls.call_model(m, models.running_sums, iteration.start(m, items))
