"""Compiles the emitters of elementwise nodes and runs them over columns of operands."""

import ctypes
import platform

import numpy as np

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import Array, Number
from guardjit.compiler.llvm.engine import MachineCode
from guardjit.compiler.llvm.lanes import Lanes
from guardjit.compiler.llvm.writer import Module, Writer

# NumPy's codes for the conditions, and the processor's bits for them.
DIVIDE, OVERFLOW, UNDERFLOW, INVALID, EXITED = 1, 2, 4, 8, 16
_HARDWARE = (4, 8, 16, 1) if platform.machine() == "x86_64" else (2, 4, 8, 1)
_EXIT_MARK = 1 << 20
_LIBRARY = ctypes.CDLL(None)


def array_of(dtype):
    return Array(np.dtype(dtype), (8,), (np.dtype(dtype).itemsize,), (0,), True)


def node_of(op, operands, result, **attrs):
    """Operands are types, or else constants."""
    args = [
        Value(ops.PARAMETER, (), x) if isinstance(x, Array | Number) else ops.constant(x)
        for x in operands
    ]
    return Value(op, args, result, attrs)


def reported(function, *args):
    """The result of a call, and the conditions that NumPy reports during it."""
    codes = [0]
    with np.errstate(all="call", call=lambda name, code: codes.append(code)):
        result = function(*args)
    return result, int(np.bitwise_or.reduce(codes))


def _conditions(bits):
    return sum((bits & bit != 0) << place for place, bit in enumerate((*_HARDWARE, _EXIT_MARK)))


def raised_by(function, *args):
    """The conditions that a foreign function leaves in the processor."""
    _LIBRARY.feclearexcept(sum(_HARDWARE))
    function(*args)
    return _conditions(_LIBRARY.fetestexcept(sum(_HARDWARE)))


def _write(module, node, width, flags_matter):
    """A loop that stores the result and the flags of each vector. A side exit skips the rest."""
    writer = Writer(module)
    let = writer.let
    writer.jump("head")
    writer.start("head")
    index = writer.phi("i64")
    index.add("0", "entry")

    def place(pointer, size):
        return writer.offset(pointer, let(f"mul i64 {index.name}, {size}"))

    def exit_if(condition):
        stay = writer.fresh()
        writer.branch(condition, "next", stay)
        writer.start(stay)

    lanes = Lanes(writer, width, exit_if, flags_matter)
    flags = place("%flags", 4)
    writer.do(f"store i32 {_EXIT_MARK}, ptr {flags}")
    writer.call("i32", "feclearexcept", ("i32", str(sum(_HARDWARE))))
    operands = [
        lanes.load(arg.dtype, place(f"%in{i}", width * arg.dtype.itemsize))
        if arg.constant is None
        else lanes.constant(arg.dtype, arg.constant)
        for i, arg in enumerate(node.args)
    ]
    result = node.op.lower(node)(lanes, node, *operands)
    assert result.dtype == node.dtype
    lanes.store(result, place("%out", width * node.dtype.itemsize))
    writer.do(f"store i32 0, ptr {flags}")
    writer.jump("next")
    writer.start("next")
    raised = writer.call("i32", "fetestexcept", ("i32", str(sum(_HARDWARE))))
    both = let(f"or i32 {raised}, {let(f'load i32, ptr {flags}')}")
    writer.do(f"store i32 {both}, ptr {flags}")
    following = let(f"add i64 {index.name}, 1")
    index.add(following, writer.label)
    writer.branch(let(f"icmp ult i64 {following}, %count"), "head", "done")
    writer.start("done")
    writer.do("ret void")
    parameters = "i64 %count, ptr %flags, ptr %out, ptr %in0, ptr %in1, ptr %in2"
    return module.define("loop", "void", parameters, writer)


class Batch:
    """One module with a loop for each (node, width, flags_matter)."""

    def __init__(self, variants, fastmath=False):
        module = Module(fastmath)
        directory = Writer(module)
        for place, variant in enumerate(variants):
            slot = directory.offset("%table", 8 * place)
            directory.do(f"store ptr @{_write(module, *variant)}, ptr {slot}")
        directory.do("ret void")
        export = module.define("directory", "void", "ptr %table", directory)
        self._code = MachineCode(module.text(), export, verify=True)
        table = np.zeros(len(variants), np.uintp)
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._code.address)(table.ctypes.data)
        self._addresses = dict(zip(variants, table.tolist(), strict=True))

    def run(self, variant, columns):
        """The results, and for each vector its conditions and whether it exited."""
        node, width, _ = variant
        out, raw = np.zeros(len(columns[0]), node.dtype), np.zeros(len(columns[0]) // width, "i")
        pointers = [array.ctypes.data for array in (raw, out, *columns, out, out)][:5]
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * 5)
        prototype(self._addresses[variant])(len(raw), *pointers)
        return out, _conditions(raw)
