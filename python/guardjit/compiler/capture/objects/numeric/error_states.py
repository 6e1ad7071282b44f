"""`np.errstate` as a context manager."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects.instances import PythonObject
from guardjit.compiler.capture.objects.protocol import VirtualObject
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import Keywords, Symbol, record
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.materialisation import Make

LENIENT = ("ignore", "warn", None)


@record
class ErrorState(PythonObject, VirtualObject):
    """One that has not been entered."""

    modes: dict[str, Any]
    python_type = np.errstate

    def enter(self, m: Machine, this: Symbol) -> tuple[Symbol, Symbol]:
        if any(item is self for item in m.frame.locals.values()):
            return super().enter(m, this)
        modes = self.modes
        # Python's own floats leak the underflow flag, so only Python can tell whose it is.
        hides_underflow = (modes.get("under") or modes.get("all")) != "warn"
        strict = not hides_underflow or any(chosen not in LENIENT for chosen in modes.values())
        made = m.builder.call(Make(np.errstate, **modes))
        m.builder.call(Make(np.errstate.__enter__, made), None, ops.ERRSTATE, strict=strict)
        return ErrorStateExit(made, strict), None

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(np.errstate, **self.modes)


@record
class ErrorStateExit(VirtualObject):
    """The `__exit__` of one that has been entered."""

    manager: Value
    strict: bool
    fixed = ("strict",)

    def call(self, m: Machine, this: Symbol, args: Sequence[Symbol], kwargs: Keywords) -> None:
        call = Make(np.errstate.__exit__, self.manager, None, None, None)
        m.builder.call(call, None, ops.ERRSTATE, strict=self.strict)

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        return Make(getattr, self.manager, "__exit__")
