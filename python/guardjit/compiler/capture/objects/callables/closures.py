"""Functions that the captured function defines."""

import types
from types import CodeType, FunctionType

from guardjit.compiler.bytecode import Opcode, program_of
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects.callables.cells import Cell
from guardjit.compiler.capture.objects.callables.functions import FunctionObject
from guardjit.compiler.capture.objects.protocol import VirtualObject
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import GuardedInput, Ref, Symbol, record, ref_of
from guardjit.compiler.ir.materialisation import Make

_FUNCTION_PARTS = {
    "kwdefaults": "__kwdefaults__",
    "annotations": "__annotations__",
    "annotate": "__annotate__",
}


def _assigns(code: CodeType, names: set[str]) -> bool:
    """Whether code, or any code defined in it, may change a cell of one of these names."""
    if any(
        step.op is Opcode.STORE_CELL and step.arg in names for step in program_of(code).instructions
    ):
        return True
    inner = [constant for constant in code.co_consts if type(constant) is CodeType]
    return any(_assigns(each, names.intersection(each.co_freevars)) for each in inner)


@record
class Closure(FunctionObject, VirtualObject):
    home: Symbol  # A function that has the same globals.
    code_input: GuardedInput
    given: dict[str, Symbol]  # What `def` was given: "closure", "defaults" and so on.
    python_type = FunctionType

    def code(self, m: Machine, this: Symbol) -> CodeType:
        code: CodeType = m.peek(self.code_input)
        return code

    def defaults(self, m: Machine, this: Symbol, by_name: bool) -> Symbol:
        return self.given.get("kwdefaults" if by_name else "defaults")

    def shared_parts(self, this: Ref) -> list[Ref]:
        code = self.code_input.source.peek()
        named = zip(code.co_freevars, self.cells, strict=True)
        return [cell for name, cell in named if type(cell) is Ref and _assigns(code, {name})]

    @property
    def cells(self) -> tuple[Symbol, ...]:
        found = self.given.get("closure", ())
        assert type(found) is tuple
        return found

    def materialise(self, out: Materialiser, this: Symbol) -> Make:
        home, code = out.tree(self.home), out.tree(self.code_input)
        # The cells are filled after the function is made, as one of them may hold it.
        unbuilt = {
            c: out.state.heap[c] for c in self.cells if type(c) is Ref and c not in out.built
        }
        fresh = {ref: cell for ref, cell in unbuilt.items() if type(cell) is Cell}
        out.built.update({ref: Make(types.CellType) for ref in fresh})
        scope = Make(getattr, home, "__globals__")
        defaults = out.tree(self.given.get("defaults"))
        made = Make(FunctionType, code, scope, None, defaults, out.trees(self.cells) or None)
        rest = {
            name: self.given[part] for part, name in _FUNCTION_PARTS.items() if part in self.given
        }
        out.fill(ref_of(this), made, setattr, rest)
        for ref, cell in fresh.items():
            cell.fill(out, ref, out.built[ref])
        return made
