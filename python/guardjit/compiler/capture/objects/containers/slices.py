"""Slices."""

from guardjit.compiler.capture.objects import protocol
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.protocol import represents
from guardjit.compiler.capture.state.machine import Machine, Outcome
from guardjit.compiler.capture.state.symbols import Symbol


@represents(slice)
class SliceObject(PythonObject):
    def attribute(self, m: Machine, this: Symbol, name: str) -> Outcome:
        if name not in ("start", "stop", "step"):
            return super().attribute(m, this, name)
        bound: Symbol = getattr(m.resolve(this), name)
        return bound


def bounds(m: Machine, key: Symbol) -> slice:
    """A slice with an integer or None for each bound."""
    key = m.resolve(key)
    assert type(key) is slice
    parts = key.start, key.stop, key.step
    return slice(*[None if m.type_of(p) is type(None) else protocol.integer(m, p) for p in parts])


def specialise(m: Machine, key: slice) -> slice:
    """What `bounds` gave, with each bound guarded on its present value."""
    return slice(
        *[None if p is None else m.builder.fix(p) for p in (key.start, key.stop, key.step)]
    )
