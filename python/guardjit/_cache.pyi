"""The native guards, cache and frame hook. See cpp/cache/module.cpp."""

import weakref
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType
from typing import Any, TypeVar, final

from guardjit.cache import entry_list as _entry_list
from guardjit.cache.client import Client as _Client
from guardjit.cache.entry import CacheEntry

_Result = TypeVar("_Result")

# Guards

RESULT_BANKS: dict[str, int]  # By op: 0 for a check, 1 for an object, 2 for an integer.
RECHECK: int

@final
class GuardProgram:
    def first_failure(
        self, function: object, arguments: tuple[Any, ...], /
    ) -> tuple[int, tuple[Any, Any]] | None:
        """The index and the operands of the first step that fails."""

def load_numpy() -> None:
    """Import NumPy. No guard may be made before this."""

def make_program(
    argument_count: int, steps: list[tuple[str, Any, int, int, int, bool]], forwards: list[int], /
) -> GuardProgram:
    """A step is its op, constant, number, two registers, and whether it must find nothing."""

def read(op: str, constant: Any, number: int, first: Any, second: Any, absent: Any, /) -> Any:
    """Run one read now. Gives `absent` if there is nothing to read."""

def read_integer(op: str, attribute: str, axis: int, of: object, /) -> int | None: ...
def array_form(array: object, /) -> int: ...
def is_tensor(value: object, /) -> bool:
    """Whether its type has DLPack's C exchange table."""

def tensor_form(tensor: object, /) -> bytes: ...
def is_writeable(array: object, /) -> bool | None:
    """None if it is neither an array nor a tensor."""

# The cache

@final
class CallStats:
    hits: int
    misses: int
    compiles: int
    fallbacks: int
    invalidations: int
    traced: int
    held: int
    warned: int
    def reset(self) -> None: ...

class Client:
    @property
    def tag(self) -> int: ...
    @property
    def transparent(self) -> bool: ...
    def _open(
        self, tag: int, transparent: bool, max_entries: int, after: int, nested: Client | None, /
    ) -> None: ...

class Entry:
    @property
    def valid(self) -> bool: ...
    @property
    def hits(self) -> int: ...
    @property
    def _last_used(self) -> int: ...
    @property
    def _cause(self) -> bytes: ...
    @property
    def _callable(self) -> Any: ...
    def _open(
        self,
        code: CodeType,
        program: GuardProgram,
        compiled: object,
        pending: bool,
        stats: CallStats,
        charged: bool,
        title: bytes,
        guards: bytes,
        /,
    ) -> None: ...
    def _resolve(self, compiled: object, /) -> None:
        """Give a pending entry its callable. Until then, each of its calls runs `_poll`."""

    def _kill(self, cause: bytes, invalidated: bool, /) -> bool:
        """Mark it dead. True the first time."""

class EntryList:
    pause: int
    @property
    def tag(self) -> int: ...
    @property
    def code(self) -> CodeType | None: ...
    def _open(self, code: CodeType, tag: int, owned: bool, /) -> _entry_list.EntryList:
        """List it with `code`. Gives the entry list that is listed, which may be an earlier one."""

    def entries(self) -> list[CacheEntry]: ...
    def add(self, entry: Entry, /) -> None: ...
    def refresh(self) -> None:
        """Unlink the entries that have died."""

    def drop_all(self, cause: str, /) -> None: ...
    def find(
        self, function: object, arguments: tuple[Any, ...], /
    ) -> tuple[CacheEntry, tuple[Any, ...]] | None:
        """An entry that passes, and what it forwards. Counts nothing."""

@final
class ExtraState:
    calls: int
    @property
    def stats(self) -> CallStats: ...
    @property
    def continuations(self) -> list[weakref.ref[CodeType]]: ...
    def entry_list(self, tag: int, /) -> _entry_list.EntryList | None: ...
    def entry_lists(self) -> list[_entry_list.EntryList]: ...
    def detach(self) -> None: ...

def extra_state(code: CodeType, /) -> ExtraState | None: ...
def extra_states() -> list[ExtraState]: ...
def reset_stats() -> None: ...
def attachment(code: CodeType, /) -> Any: ...
def attach(code: CodeType, offered: _Result, /) -> _Result:
    """Keep `offered` with `code`, unless something is there already. It must not hold `code`."""

def link_continuation(original: CodeType, continuation: CodeType, /) -> None: ...
def hide_from_hook(code: CodeType, /) -> None: ...
def skip(code: CodeType, /) -> None: ...
def is_skipped(code: CodeType, /) -> bool: ...
def drop_type_caches() -> None:
    """Makes it safe to run Python while an object is being freed. See type_caches.h."""

def live_counts(everything: bool, /) -> dict[str, int]:
    """Live objects by kind. `everything` adds the kinds that a reset leaves."""

# The two entry points

@final
class Dispatcher:
    __code__: CodeType
    @property
    def _function(self) -> FunctionType: ...
    @property
    def _inlinable(self) -> FunctionType | None: ...
    @property
    def _client(self) -> _Client: ...
    @property
    def _stats(self) -> CallStats: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def make_dispatcher(
    function: FunctionType, client: Client, initial_list: EntryList, /
) -> Dispatcher: ...
def bind(
    function: FunctionType, values: tuple[Any, ...], keywords: tuple[str, ...], /
) -> tuple[Any, ...] | None:
    """The bound parameters, or None if the call does not fit. `keywords` names the last values."""

def set_auto_client(client: Client | None, /) -> None: ...
def hook_is_outermost() -> bool: ...
def freeze_objects(
    young: tuple[object, ...], for_now: tuple[object, ...], for_good: tuple[object, ...], /
) -> None:
    """Hide from the collector the young objects that some roots reach through other young ones."""

def thaw_objects() -> None:
    """Give back those that were frozen for now."""

def call_unhooked(function: Callable[..., _Result], /, *arguments: Any) -> _Result: ...
def call_finalizer(function: Callable[..., object], /, *arguments: Any) -> None:
    """The same, but nothing is called once the interpreter is taking its modules apart."""

class Interrupted(BaseException): ...

def call_deferring_interrupts(function: Callable[..., _Result], /, *arguments: Any) -> _Result: ...
def check_interrupts() -> None: ...
def set_switches(disable: bool, under_trace: bool, /) -> None: ...
def lines_are_traced(code: CodeType, /) -> bool: ...
def trace_lines(callback: Callable[[FrameType | None], None] | None, /) -> None: ...
def add_disabled(change: int, /) -> int: ...
def add_frozen(change: int, /) -> int: ...

# Exits

UNBOUND: object

@final
class Resume:
    def __new__(cls, thrown: BaseException | None, /, *frames: object) -> Resume:
        """`frames` has a point, a function and a tuple of values for each, outermost first."""

@final
class RangeIterator:
    def __new__(cls, next: int, stop: int, step: int, /) -> RangeIterator: ...
    def __iter__(self) -> RangeIterator: ...
    def __next__(self) -> int: ...
    @property
    def next(self) -> int: ...
    @property
    def stop(self) -> int: ...
    @property
    def step(self) -> int: ...

@final
class SequenceIterator:
    def __new__(cls, sequence: Any, next: int, forwards: bool, /) -> SequenceIterator: ...
    def __iter__(self) -> SequenceIterator: ...
    def __next__(self) -> Any: ...
    @property
    def sequence(self) -> Any: ...
    @property
    def next(self) -> int: ...
    @property
    def forwards(self) -> bool: ...

@final
class ZipIterator:
    def __new__(cls, strict: bool, /, *iterators: Any) -> ZipIterator: ...
    def __iter__(self) -> ZipIterator: ...
    def __next__(self) -> tuple[Any, ...]: ...
    @property
    def parts(self) -> tuple[Any, ...]: ...

@final
class Prologue:
    def __new__(cls, frame_map: tuple[Any, ...], /) -> Prologue: ...

CALL_OUT: object

@final
class ReturnPoint:
    def __new__(cls, kind: int, depth: int, /) -> ReturnPoint: ...

@final
class OsrEntry:
    def __new__(cls, point: int, frame_map: tuple[Any, ...], key: CodeType, /) -> OsrEntry: ...
    def time_loop(
        self,
        on_slower: Callable[[], object],
        rules: tuple[int, ...],
        block: int,
        rest_growth: int,
        /,
    ) -> None: ...
    def close(self) -> None: ...
    def wait_for(self, arrivals: int, /) -> None: ...
    def prepare_waiting(self, stopwatch: Stopwatch, request: Callable[[], int], /) -> None: ...
    def set_waiting(self, is_timed: bool, must_ask: bool, /) -> None: ...

@final
class Stopwatch:
    def read(self) -> tuple[int, int]: ...
    def time(self, call: Resume, /) -> Resume: ...

def local_item(frame: FrameType, position: int, /) -> object:
    """What a local variable of a running frame of this thread holds, or None."""

def stack_item(frame: FrameType, position: int, /) -> object:
    """What a running frame of this thread has on its stack. The position must be in use."""

@final
class TimedEntry:
    def __new__(
        cls,
        compiled: Callable[..., object],
        plain: Callable[..., Resume],
        on_slower: Callable[..., object],
        rules: tuple[int, ...],
        overhead: int,
        last_call: int,
        /,
    ) -> TimedEntry: ...
    def __call__(self, *arguments: Any) -> Any: ...

def read_clock() -> int: ...
def simulate_clock(step: int, /) -> int: ...
def advance_clock(nanoseconds: int, /) -> None: ...
def make_generator(frame: Resume, /) -> object: ...
def set_continuation_builder(builder: Callable[[CodeType, int], CodeType], /) -> None: ...

# The sampler

def set_policy(policy: object, /) -> None:
    """Its `review` gets a thread's samples, and its `arrive` the arrivals at watched loops."""

def set_sampling_client(client: Client, /) -> None: ...
def sample_this_thread(sampled: bool, /) -> None: ...
def sample_seldom(seldom: bool, /) -> None: ...
def sample_all_threads(sampled: bool, /) -> None: ...
def start_sampling() -> None: ...
def pause_sampling() -> None: ...
def stop_sampling() -> None:
    """End the sampler's thread, and wait for it."""

def call_as_outermost(function: Callable[..., _Result], /, *arguments: Any) -> _Result:
    """The frames that are running do not show in the call, and use up no recursion."""

def unreviewed_time() -> int: ...
def take_samples() -> tuple[tuple[int, int, list[tuple[CodeType, int]]], ...]:
    """Those of this thread that have not been reviewed."""

def choose(code: CodeType, choice: int, /) -> None: ...
def chosen_calls(code: CodeType, /) -> int: ...
def hook_chosen_calls(wanted: bool, /) -> bool:
    """Turn the hook on or off for sampled threads. True if it had been displaced."""

def hooked_calls() -> int: ...
def watch_loops(code: CodeType, headers: frozenset[int], /) -> None: ...
def watch_every_loop() -> None: ...
def stop_watching_loops() -> None: ...
def note_no_header(code: CodeType, /) -> None:
    """Have `watch_every_loop` pass this code over."""
