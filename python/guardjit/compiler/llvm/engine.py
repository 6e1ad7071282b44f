"""Machine code, from LLVM text. Each piece has an engine of its own, as only that frees it."""

import functools
import os
from collections.abc import Mapping
from typing import Any

import llvmlite.binding as llvm

# A child must not inherit llvmlite's lock from a thread that it does not have.
_LOCK = llvm.ffi.lib._lock._lock


def _after_fork() -> None:
    if _LOCK._is_owned():  # It is not, if this module was imported while the fork was waiting.
        _LOCK.release()


os.register_at_fork(before=_LOCK.acquire, after_in_parent=_after_fork, after_in_child=_after_fork)


@functools.cache
def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=features, opt=2, reloc="pic", codemodel="small"
    )


def _emit(text: str, how: str, verify: bool = False) -> Any:
    machine = _machine()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        if verify:
            module.verify()
        return getattr(machine, how)(module)


def assembly(text: str) -> str:
    listing: str = _emit(text, "emit_assembly")
    return listing


class MachineCode:
    """Keeps compiled functions alive. Names that `imports` lacks are sought in the process."""

    def __init__(
        self, text: str, export: str, imports: Mapping[str, int] = {}, verify: bool = False
    ) -> None:
        library = llvm.JITLibraryBuilder().add_object_img(_emit(text, "emit_object", verify))
        library.add_current_process().export_symbol(export)
        for name, address in imports.items():
            library.import_symbol(name, address)
        engine = llvm.create_lljit_compiler(_machine())
        # The tracker holds the engine, so that it is the first of the two to go.
        self._tracker = library.link(engine, "plan")
        self._tracker.engine = engine
        self.address: int = self._tracker[export]
