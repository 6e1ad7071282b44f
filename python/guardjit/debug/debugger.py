"""pdb with a `jit` command."""

import pdb
import sys
import traceback

from guardjit import _cache
from guardjit.debug.explanation import explain
from guardjit.debug.inspection import cache_entries


class Debugger(pdb.Pdb):
    def do_jit(self, argument: str) -> None:
        """jit [expression]

        Show the history and the cache entries of a function, method, code object or frame.
        With no expression, show those of the current frame.
        """
        frame = self.curframe
        assert frame is not None
        try:
            # The debugger's own view of the locals has what was assigned at its prompt.
            names = vars(self).get("curframe_locals") or frame.f_locals
            target = eval(argument, frame.f_globals, names) if argument.strip() else frame
            reports = [explain(target), *cache_entries(target)]
        except Exception as error:
            self.error(traceback.format_exception_only(error)[-1].strip())
            return
        self.message("\n\n".join(map(str, reports)))

    def complete_jit(self, text: str, line: str, start: int, end: int) -> list[str]:
        return self.complete_p(text, line, start, end)


def set_trace(*, header: str | None = None) -> None:
    """Enter pdb at the caller. `PYTHONBREAKPOINT=guardjit.set_trace` makes `breakpoint()` do so."""
    debugger = _cache.call_unhooked(Debugger)
    if header is not None:
        debugger.message(header)
    debugger.set_trace(sys._getframe(1))
