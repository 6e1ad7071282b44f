"""Machine code, from LLVM text. Each piece has an engine of its own, as only that frees it."""

import functools
import importlib
import os
import sys
import threading
import time
from collections.abc import Mapping
from typing import Any

from guardjit import _cache
from guardjit.compiler.headroom import MEGABYTE, Need, require
from guardjit.compiler.llvm import background
from guardjit.compiler.work import Compiling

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
    os.register_at_fork(before=background.wait)  # It runs first, as the job needs that lock.
    return llvm


@functools.cache
def feature_string() -> str:
    """All features that LLVM knows, each with a sign that says whether the host has it."""
    try:
        return str(_llvm().get_host_cpu_features().flatten())
    except RuntimeError:
        return ""


@functools.cache
def host_features() -> frozenset[str]:
    return frozenset(name[1:] for name in feature_string().split(",") if name.startswith("+"))


@functools.cache
def _machine(level: int) -> Any:
    llvm = _llvm()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = feature_string()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=features, opt=level, reloc="pic", codemodel="small"
    )


def _emit(text: str, how: str, verify: bool = False, level: int = 2) -> Any:
    llvm = _llvm()
    _require(Need(_HEAP_PER_MODULE + _HEAP_PER_CHARACTER * len(text)))
    machine = _machine(level)
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        if verify:
            module.verify()
        return getattr(machine, how)(module)


def assembly(text: str) -> str:
    listing: str = _emit(text, "emit_assembly")
    return listing


class MachineCode:
    """Keeps compiled functions alive. Names that `imports` lacks are sought in the process."""

    # The finalizers of llvmlite come next, and let other threads run.
    __del__ = staticmethod(_cache.drop_type_caches)

    def __init__(
        self,
        text: str,
        export: str,
        imports: Mapping[str, int] = {},
        verify: bool = False,
        level: int = 2,
    ) -> None:
        self.lines = text.count("\n")
        self.seconds_optimising = 0.0
        self._export, self._imports = export, imports
        self._text = text if level < 2 else ""
        self._optimising_in: int | None = None  # The id of a process.
        self._trackers: list[Any] = []  # Calls may still be running in the earlier code.
        self._link(_emit(text, "emit_object", verify, level), level)

    def start_optimising(self) -> bool:
        """Have the same text built at level 2 in the background. False if that cannot be now."""
        self._optimising_in = os.getpid()
        if not (started := background.start(self._optimise)):
            self._optimising_in = None
        return started

    def is_optimising(self) -> bool:
        """Once this is false again, `address` is that of the best code there will be."""
        return self._optimising_in == os.getpid()

    def _optimise(self) -> None:
        began = time.thread_time()
        try:
            if text := self._text:
                with Compiling():
                    self._link(_emit(text, "emit_object"), 2)
        finally:
            self.seconds_optimising += time.thread_time() - began
            self._text, self._optimising_in = "", None

    def _link(self, image: bytes, level: int) -> None:
        llvm = _llvm()
        library = llvm.JITLibraryBuilder().add_object_img(image)
        library.add_current_process().export_symbol(self._export)
        for name, address in self._imports.items():
            library.import_symbol(name, address)
        # JITLink maps all sections in one piece. The default linker maps each on its own, and
        # aborts the process if two land further apart than a 32-bit offset reaches.
        engine = llvm.create_lljit_compiler(_machine(level), use_jit_link=True)
        # The tracker holds the engine, so that it is the first of the two to go.
        tracker = library.link(engine, "plan")
        tracker.engine = engine
        self._trackers.append(tracker)
        self.address: int = tracker[self._export]
        self.level = level
