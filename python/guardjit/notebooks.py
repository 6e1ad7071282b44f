"""`%load_ext guardjit`: IPython samples each later cell, as `run` does a script."""

from typing import Any

from guardjit import whole_program


class _Cells:
    """Samples while a cell runs, so that an idle kernel is left alone. Cells can run cells."""

    def __init__(self) -> None:
        self.running = 0

    def begin(self, *_: object) -> None:
        self.running += 1
        whole_program.session().begin(all_threads=True)

    def end(self, *_: object) -> None:
        if self.running:  # The cell that loads the extension has only an end.
            self.running -= 1
            whole_program.session().end(all_threads=True)


_cells = _Cells()
_CALLBACKS = {"pre_run_cell": _cells.begin, "post_run_cell": _cells.end}


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext guardjit` calls."""
    for event, callback in _CALLBACKS.items():
        shell.events.register(event, callback)


def unload_ipython_extension(shell: Any) -> None:
    """What `%unload_ext guardjit` calls."""
    for event, callback in _CALLBACKS.items():
        shell.events.unregister(event, callback)
    while _cells.running:
        _cells.end()
