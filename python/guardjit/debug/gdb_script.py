"""A gdb command that lists guardjit's cache entries, in a live process or a core file.

    $ gdb -x "$(python -m guardjit gdb-script)" python core
    (gdb) guardjit-entries [NAME | CODE_OBJECT_ADDRESS]

Only gdb can import it. It only reads memory, so it runs no Python in the process
and needs no debug information.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import gdb

# EntryRecord in cpp/cache/entry.h: next, previous, code, title, guards, hits.
RECORD = struct.Struct("=5Qq")


class Entry(NamedTuple):
    code: int
    title: str
    guards: list[str]
    hits: int

    @property
    def function(self) -> str:
        return self.title.partition(" #")[0]


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read_text(address: int) -> str:
    pointer = gdb.Value(address).cast(gdb.lookup_type("char").pointer())
    return str(pointer.string("utf-8", "replace"))


def live_entries() -> Iterator[Entry]:
    """Newest first."""
    try:
        registry = int(gdb.parse_and_eval("(unsigned long) &guardjit_entries"))
    except gdb.error:
        raise gdb.GdbError("guardjit is not loaded in this process.") from None
    (address,) = struct.unpack("=Q", read(registry, 8))
    seen = set()  # The process may have stopped in the middle of changing the list.
    while address and address not in seen:
        seen.add(address)
        address, _, code, title, guards, hits = RECORD.unpack(read(address, RECORD.size))
        yield Entry(code, read_text(title), read_text(guards).splitlines(), hits)


def select(entries: list[Entry], wanted: str) -> list[Entry]:
    named = [entry for entry in entries if f".{entry.function}".endswith(f".{wanted}")]
    if named:
        return named
    try:
        address = int(gdb.parse_and_eval(wanted))
    except gdb.error:
        return []
    return [entry for entry in entries if entry.code == address]


class ListEntries(gdb.Command):  # type: ignore[misc]
    """List guardjit's live cache entries.

    Usage: guardjit-entries [NAME | EXPRESSION]
    NAME is a function's name; EXPRESSION gives the address of a code object."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        entries = list(live_entries())[::-1]
        if wanted := argument.strip():
            entries = select(entries, wanted)
        for entry in entries:
            gdb.write(f"entry {entry.title}\n  code   {entry.code:#x}\n  hits   {entry.hits}\n")
            for guard in entry.guards:
                gdb.write(f"  guard  {guard}\n")
        gdb.write(f"{len(entries)} live {'entry' if len(entries) == 1 else 'entries'}\n")


ListEntries("guardjit-entries", gdb.COMMAND_DATA)
