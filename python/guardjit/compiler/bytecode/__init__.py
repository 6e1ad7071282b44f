"""All that depends on CPython's bytecode: normalising it, and building code that resumes it."""

from guardjit.compiler.bytecode.instructions import (
    Call,
    Format,
    Function,
    Handler,
    Instruction,
    Loop,
    Opcode,
)
from guardjit.compiler.bytecode.points import Role, point, split_point
from guardjit.compiler.bytecode.program import Program, program_of

__all__ = [
    "Call",
    "Format",
    "Function",
    "Handler",
    "Instruction",
    "Loop",
    "Opcode",
    "Program",
    "Role",
    "point",
    "program_of",
    "split_point",
]
