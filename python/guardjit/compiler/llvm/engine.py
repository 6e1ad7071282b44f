"""Machine code, from LLVM text. Each piece has an engine of its own, as only that frees it."""

import functools
import importlib
import os
import sys
import threading
from collections.abc import Mapping
from typing import Any

from guardjit.compiler.headroom import MEGABYTE, Need, require

# Upper bounds on what LLVM takes: to load, for any module, and for each character of its text.
_LIBRARY = Need(32 * MEGABYTE, address_space=192 * MEGABYTE)
_HEAP_PER_MODULE = 32 * MEGABYTE
_HEAP_PER_CHARACTER = 128

# glibc maps this much to extend another thread's heap. If it cannot, each allocation takes a page.
_THREAD_HEAP = 128 * MEGABYTE


def _require(need: Need) -> None:
    if threading.get_ident() != threading.main_thread().ident:
        need = need._replace(address_space=need.address_space + _THREAD_HEAP)
    require(need)


@functools.cache
def _llvm() -> Any:
    if "llvmlite.binding" not in sys.modules:
        _require(_LIBRARY)
    llvm = importlib.import_module("llvmlite.binding")
    # A child must not inherit llvmlite's lock from a thread that it does not have.
    lock = llvm.ffi.lib._lock._lock

    def release() -> None:
        if lock._is_owned():  # It is not, if this was registered while the fork was waiting.
            lock.release()

    os.register_at_fork(before=lock.acquire, after_in_parent=release, after_in_child=release)
    return llvm


@functools.cache
def _machine() -> Any:
    llvm = _llvm()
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
    llvm = _llvm()
    _require(Need(_HEAP_PER_MODULE + _HEAP_PER_CHARACTER * len(text)))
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
        llvm = _llvm()
        library = llvm.JITLibraryBuilder().add_object_img(_emit(text, "emit_object", verify))
        library.add_current_process().export_symbol(export)
        for name, address in imports.items():
            library.import_symbol(name, address)
        # JITLink maps all sections in one piece. The default linker maps each on its own, and
        # aborts the process if two land further apart than a 32-bit offset reaches.
        engine = llvm.create_lljit_compiler(_machine(), use_jit_link=True)
        # The tracker holds the engine, so that it is the first of the two to go.
        self._tracker = library.link(engine, "plan")
        self._tracker.engine = engine
        self.address: int = self._tracker[export]
