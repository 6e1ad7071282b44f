"""What all of CPython's containers share: any method can be called, and some loops use a cursor."""

import collections
import operator
from collections.abc import Sequence
from dataclasses import replace

from guardjit import _runtime
from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects import classes, heap_calls, protocol, references
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.iteration import IteratorObject
from guardjit.compiler.capture.objects.methods import BuiltinMethod
from guardjit.compiler.capture.state import profiles
from guardjit.compiler.capture.state.heap_accesses import ANY_NAME
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import MISSING, Keywords, Ref, Symbol, record
from guardjit.compiler.ir import primitives
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.integers import Truth
from guardjit.compiler.ir.materialisation import Make
from guardjit.compiler.ir.types import Size


class BuiltInContainer(PythonObject):
    def attribute(self, m: Machine, this: Symbol, name: str) -> Outcome:
        found = classes.lookup(m, m.type_of(this), name)
        if found is MISSING and not m.type_of(this).__dictoffset__:
            return MISSING
        if callable(found):
            if m.type_of(this).__dictoffset__:  # A `Counter` may have an attribute of that name.
                key, absent = (references.literal(m, each) for each in (name, _runtime.ABSENT))
                own = references.operate(m, primitives.LOAD_FIELD, this, key)
                m.builder.check(references.is_same(m, own, absent), reasons.SPECULATION)
            return BuiltinMethod(this, name)
        if not hasattr(found, "__get__") or name.startswith("_"):
            raise protocol.unknown_attribute(m, this, name)
        return heap_calls.read_attribute(m, this, name)

    def call_method(
        self, m: Machine, this: Symbol, name: str, args: Sequence[Symbol], kwargs: Keywords
    ) -> Outcome:
        return heap_calls.method(m, this, name, args, kwargs)


class CountedContainer(BuiltInContainer):
    """One that is always read at run time."""

    def length(self, m: Machine, this: Symbol) -> Size:
        return references.count(m, this)

    def truth(self, m: Machine, this: Symbol) -> Truth:
        return m.ints.less(0, references.count(m, this))

    def iterate(self, m: Machine, this: Symbol, forwards: bool) -> Ref:
        return start_cursor(m, this) if forwards else super().iterate(m, this, forwards)


def start_cursor(m: Machine, container: Symbol, view: str = "keys") -> Ref:
    held = references.hold(m, container)
    version = references.operate(m, primitives.ITERATION_VERSION, held)
    is_dict = m.type_of(held) in profiles.DICTS
    return m.new(CursorIterator(held, version, 0, 0, view if is_dict else None))


@record
class CursorIterator(IteratorObject):
    """The iterator over a dict, set or deque that is read at run time."""

    container: Symbol
    version: Size
    cursor: Size
    taken: Size
    view: str | None  # For a dict: "keys", "values" or "items".
    fixed = ("view",)

    def _following(self, m: Machine) -> Size:
        operands = [references.hold(m, self.container).handle, m.builder.constant(self.cursor)]
        position = self.cursor, self.version
        for made in m.state.answers[: m.answered]:  # The instruction may have asked already.
            if type(made) is Value and made.op is primitives.ADVANCE_CURSOR:
                if all(map(operator.is_, made.args, operands)):
                    return made
        return references.operate(m, primitives.ADVANCE_CURSOR, self.container, *position)

    def has_more(self, m: Machine) -> Truth:
        present = references.operate(m, primitives.ITERATION_VERSION, self.container)
        m.builder.check(m.ints.equal(present, self.version), reasons.WILL_RAISE)
        return m.ints.less(0, self._following(m))

    def take(self, m: Machine) -> tuple[Symbol, IteratorObject]:
        if self.view:  # A key may have been removed, and another added.
            m.builder.check(m.ints.less(self.taken, self.version), reasons.WILL_RAISE)
        cursor = self._following(m)

        def load(name: str) -> Symbol:
            is_value = int(name == profiles.ITEM)
            found = references.operate(
                m,
                primitives.LOAD_ENTRY,
                self.container,
                cursor,
                self.version,
                is_value,
                name=ANY_NAME if is_value else None,
            )
            return references.refine(m, found, references.slot(m, self.container, name), name)

        if self.view == "items":
            item: Symbol = load(profiles.KEY), load(profiles.ITEM)
        else:
            item = load(profiles.KEY if self.view == "keys" else profiles.ITEM)
        return item, replace(self, cursor=cursor, taken=m.ints.add(self.taken, 1))

    def exhaust(self, m: Machine, this: Ref) -> None:
        if m.type_of(self.container) is not collections.deque:  # That one still notices a change.
            m.put(this, ExhaustedIterator())

    def position_fields(self) -> tuple[str, ...]:
        return "cursor", "taken"

    def can_roll(self, m: Machine) -> bool:
        return True

    def is_over_container(self, m: Machine) -> bool:
        return True

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        container = out.tree(self.container)
        fresh = Make(iter, Make(getattr(dict, self.view), container) if self.view else container)
        return Make(
            _runtime.place_iterator, fresh, container, self.version, self.cursor, self.taken
        )


@record
class ExhaustedIterator(IteratorObject):
    """It gives nothing more, whatever becomes of its container."""

    def has_more(self, m: Machine) -> Truth:
        return False

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(iter, ())
