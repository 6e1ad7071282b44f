"""Emits stores to guarded inputs, and builds the objects that escape through them.

An object that the function made is built when it is first stored. Its record stays, so that reads
of it cost nothing, and each later change to the record is repeated on the real object.
"""

from typing import Any

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt import transactions
from guardjit.compiler.capture.deopt.materialisation import Materialisable, Materialiser, record_at
from guardjit.compiler.capture.state import stores
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Place, Space
from guardjit.compiler.capture.state.symbols import (
    GuardedInput,
    Record,
    Ref,
    Symbol,
    is_constant,
    of_key,
)
from guardjit.compiler.ir import heap, ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.reasons import Decline

_STORES = {
    Space.ATTRIBUTE: heap.STORE_FIELD,
    Space.CLASS: heap.STORE_CLASS_FIELD,
    Space.ITEM: heap.STORE_DICT_ITEM,
    Space.CELL: heap.STORE_CELL,
}


def store(m: Machine, place: Place, value: Symbol) -> None:
    """Store to a place, and remember its value for later loads."""
    place = stores.locate(m, place)
    if not transactions.is_needed(m):
        emit_store(m, place, value)
    elif place not in m.state.uncommitted:
        m.state.uncommitted += (place,)
    stores.remember(m, place, value)


def emit_store(m: Machine, place: Place, value: Symbol) -> None:
    builder = m.builder
    if builder.state is None and builder.block.nodes[-1].op is heap.STORE_DICT_ITEM:
        builder.state = builder.block.nodes[-1].exit  # Python can redo the whole of an `update`.
    key = of_key(place.key)
    key = m.inputs.forward(key) if type(key) is GuardedInput else key
    builder.store(_STORES[place.space], m.inputs.forward(place.owner), key, _escape(m, value))


def _escape(m: Machine, value: Symbol) -> Any:
    """The tree for a value, once everything in it whose identity matters has been built."""
    state, out = m.state, Materialiser(m, m.state)
    tree = out.tree(value)
    refs = [ref for ref, built in out.built.items() if type(built) is not Value]
    is_immutable = type(value) is tuple or isinstance(value, Materialisable)
    is_new = is_immutable and type(tree) is not Value and not is_constant(value)
    if not refs and not is_new:
        return tree
    wanted = [out.built[ref] for ref in refs] + [tree] * is_new
    if len(wanted) == 1:
        handles = [m.builder.call(out.after_effects(wanted[0]), op=ops.BOX)]
    else:
        bundle = m.builder.call(out.after_effects(tuple(wanted)), op=ops.BOX)
        picks = [Make(tuple.__getitem__, bundle, number) for number in range(len(wanted))]
        handles = [m.builder.call(pick, op=ops.BOX) for pick in picks]
    state.escaped = state.escaped | dict(zip(refs, handles, strict=False))
    if is_new:
        state.boxed = state.boxed | {id(value): (handles[-1], value)}
    return Materialiser(m, state).tree(value)


def commit(m: Machine) -> None:
    """Make the stores of a transaction, once Python could take over again."""
    state = m.state
    if m.builder.state is not None and transactions.can_resume(m):
        calls = Materialiser(m, state).store_calls(lambda value: _escape(m, value))
        m.builder.call(tuple(calls), op=heap.UPDATE)
        state.uncommitted, state.fallback = (), None


def write_through(m: Machine, before: dict[Ref, Record]) -> None:
    """Repeat on the escaped objects what an instruction has done to their records."""
    calls = []
    for ref, handle in m.state.escaped.items():
        if (old := before.get(ref)) is None or (new := record_at(m.state, ref)) is old:
            continue
        if type(new) is not type(old) or (changes := new.changes_since(old)) is None:
            raise Decline(reasons.UNKNOWN_OPERATION, "a change to an object that has been stored")
        for function, *arguments in changes:
            calls.append(Make(function, handle, *[_escape(m, item) for item in arguments]))
    if calls:
        m.builder.call(tuple(calls), op=heap.UPDATE)
