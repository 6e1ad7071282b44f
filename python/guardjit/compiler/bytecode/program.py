"""A code object as capture sees it: normalised instructions and the facts that follow from them."""

import dis
import inspect
import weakref
from functools import cached_property, partial
from types import CodeType

from guardjit.compiler.bytecode import flow
from guardjit.compiler.bytecode.instructions import Loop, Opcode
from guardjit.compiler.bytecode.normalise import normalise

# Code that mentions one of these may read any of its locals without naming it.
_FRAME_READERS = frozenset(
    "locals _getframe currentframe f_locals f_back tb_frame getargvalues breakpoint "
    "set_trace".split()
)
# So may these builtins, whose names are also common for fields and methods.
_READING_BUILTINS = frozenset({"vars", "eval", "exec", "dir"})
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _inspects_frame(code: CodeType) -> bool:
    names = set(code.co_names)
    if names & _READING_BUILTINS and not names & {"builtins", "__builtins__"}:
        names -= _READING_BUILTINS - {
            step.argval
            for step in dis.get_instructions(code)
            if step.opcode in dis.hasname and not step.opname.endswith(("_ATTR", "_METHOD"))
        }
    return bool(names & (_FRAME_READERS | _READING_BUILTINS))


class Program:
    """The normalised form of one code object, which it does not keep alive."""

    def __init__(self, code: CodeType) -> None:
        # `locals` has the parameters first; `cells` are those of them that hold a cell.
        self.instructions, self.groups, self.stacks, self.locals, self.cells = normalise(code)
        self.free = code.co_freevars
        self.is_generator = bool(code.co_flags & _SUSPENDS)
        self.inspects_frame = _inspects_frame(code)
        self.edges = flow.all_edges(self.instructions)
        # super() reads the first argument from the frame.
        reads_first = code.co_argcount > 0 and "__class__" in self.free
        self._always_live = -1 if self.inspects_frame else int(reads_first)
        self._leading_to: dict[frozenset[Opcode], set[int]] = {}
        self._live_sets: dict[int, frozenset[str]] = {}

    @cached_property
    def jump_targets(self) -> frozenset[int]:
        """The instructions that some jump names."""
        return frozenset(
            instruction.arg
            for instruction, group in zip(self.instructions, self.groups, strict=False)
            if group.main.target is not None and instruction.successors
        )

    @cached_property
    def merges(self) -> frozenset[int]:
        """The instructions with several ways in, exceptions aside. The call is a way into 0."""
        sources = flow.reversed_edges([instruction.successors for instruction in self.instructions])
        return frozenset(i for i, found in enumerate(sources) if len(found) + (i == 0) > 1)

    @cached_property
    def loops(self) -> dict[int, Loop]:
        """The loops, by their headers."""
        return flow.find_loops(self.instructions, self.edges)

    @cached_property
    def rank(self) -> list[int]:
        """Each instruction's place in a reverse post-order that keeps loop bodies together."""
        return flow.rank(self.edges, self.loops)

    @cached_property
    def only_raising(self) -> frozenset[int]:
        """The instructions from which every way on raises or exits, with no loop before that."""
        found: set[int] = set()
        for index in sorted(range(len(self.instructions)), key=self.rank.__getitem__, reverse=True):
            op, successors = self.instructions[index].op, self.instructions[index].successors
            goes_on = not successors or op is Opcode.YIELD or not found.issuperset(successors)
            if op is Opcode.RAISE or not goes_on or self._begins_exit(index):
                found.add(index)
        return frozenset(found)

    def _begins_exit(self, index: int) -> bool:
        """Whether a call of `sys.exit` or `exit` begins here, to judge by its name."""
        if (first := self.instructions[index]).op is not Opcode.LOAD_GLOBAL:
            return False
        second, *rest = self.instructions[index + 1 : index + 3]
        if first.arg == "sys":
            return second.op is Opcode.LOAD_ATTR and second.arg == "exit"
        call = rest[0] if second.op is Opcode.LOAD_CONST and rest else second
        takes_rest = call.op is Opcode.CALL and call.arg.count == (call is not second)
        return first.arg in ("exit", "quit") and takes_rest

    def ahead(self, index: int) -> set[int]:
        """The instructions that can be reached from one, itself and handlers included."""
        return flow.reachable(self.edges, [index])

    def leading_to(self, ops: frozenset[Opcode]) -> set[int]:
        """The instructions from which one of these operations can be reached."""
        if ops not in self._leading_to:
            found = [i for i, instruction in enumerate(self.instructions) if instruction.op in ops]
            self._leading_to[ops] = flow.reachable(flow.reversed_edges(self.edges), found)
        return self._leading_to[ops]

    def computes_from(self, index: int) -> bool:
        """Whether any arithmetic or any loop can be reached from an instruction."""
        return any(
            self.instructions[later].op in (Opcode.BINARY, Opcode.UNARY) or later in self.loops
            for later in self.ahead(index)
        )

    @cached_property
    def _liveness(self) -> list[int]:
        return flow.liveness(self.instructions, self.locals)

    def live(self, index: int) -> frozenset[str]:
        """The locals that may be read from just before an instruction on, handlers included."""
        bits = self._liveness[index] | self._always_live
        if bits not in self._live_sets:
            names = (name for n, name in enumerate(self.locals) if bits >> n & 1)
            self._live_sets[bits] = frozenset(names)
        return self._live_sets[bits]


# By address, since equal code objects may differ in their lines and in the types of constants.
_programs: dict[int, tuple["weakref.ref[CodeType]", Program]] = {}


def program_of(code: CodeType) -> Program:
    """Normalise a code object, or find that done already."""
    address, programs = id(code), _programs
    known = programs.get(address)
    if known is None or known[0]() is not code:
        # The callback runs no Python: see cpp/cpython/layouts/type_caches.h.
        known = weakref.ref(code, partial(programs.pop, address)), Program(code)
        programs[address] = known
    return known[1]
