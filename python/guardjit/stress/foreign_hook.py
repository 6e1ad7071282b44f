"""A frame evaluation hook like another tool's: it counts frames and passes them on."""

import ctypes
import functools

import llvmlite.binding as llvm

_SOURCE = """
@frames = global i64 0
@earlier = global ptr null
define ptr @evaluate(ptr %thread, ptr %frame, i32 %throwing) {
  atomicrmw add ptr @frames, i64 1 monotonic
  %next = load ptr, ptr @earlier
  %result = call ptr %next(ptr %thread, ptr %frame, i32 %throwing)
  ret ptr %result
}
"""

_POINTER = ctypes.c_void_p
_interpreter = ctypes.PYFUNCTYPE(_POINTER)(("PyInterpreterState_Get", ctypes.pythonapi))
_get_hook = ctypes.PYFUNCTYPE(_POINTER, _POINTER)(
    ("_PyInterpreterState_GetEvalFrameFunc", ctypes.pythonapi)
)
_set_hook = ctypes.PYFUNCTYPE(None, _POINTER, _POINTER)(
    ("_PyInterpreterState_SetEvalFrameFunc", ctypes.pythonapi)
)
DEFAULT = ctypes.cast(ctypes.pythonapi._PyEval_EvalFrameDefault, _POINTER).value


def outermost_hook() -> int:
    return int(_get_hook(_interpreter()))


@functools.cache
def _engine() -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(_SOURCE), machine)
    engine.finalize_object()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))  # Frames may be inside it at exit.
    return engine


class ForeignHook:
    def __init__(self) -> None:
        engine = _engine()
        self.address = engine.get_function_address("evaluate")
        self.installed = False
        self._frames = ctypes.c_int64.from_address(engine.get_global_value_address("frames"))
        self._earlier = _POINTER.from_address(engine.get_global_value_address("earlier"))

    def install(self) -> None:
        if outermost_hook() != self.address:
            self._earlier.value = outermost_hook()
            _set_hook(_interpreter(), self.address)
        self.installed = True

    def remove(self) -> None:
        """Put back what was there before, whatever has been installed since, as most tools do."""
        _set_hook(_interpreter(), self._earlier.value)
        self.installed = False

    def remove_for_good(self) -> None:
        _set_hook(_interpreter(), DEFAULT)
        self.installed = False

    def sees_frames(self) -> bool:
        before = self._frames.value
        next(number for number in [0])  # No hook can answer for a generator.
        return bool(self._frames.value > before)
