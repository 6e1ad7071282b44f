"""Loads a module of handlers when one of them is first looked for, as few programs need many."""

import importlib
from collections.abc import Mapping

_FRAMES_OF_AN_IMPORT = 40  # With those that it makes in turn.


def _require_stack(frames: int) -> None:
    """An import that met the recursion limit half-way would leave its tables half filled."""
    if frames:
        _require_stack(frames - 1)


class Index:
    """Says which modules of a package must be imported before a name is looked up in its tables.

    tests/compiler/test_loading.py holds each index to what its modules enter.
    """

    def __init__(self, package: str, names: Mapping[str, str]) -> None:
        """`names` has the names that each module serves, with spaces between them."""
        self.modules = {f"{package}.{module}": text.split() for module, text in names.items()}
        self._waiting: dict[str, list[str]] = {}
        for module, served in self.modules.items():
            for name in served:
                self._waiting.setdefault(name, []).append(module)

    def load(self, name: str) -> None:
        if modules := self._waiting.get(name):
            _require_stack(_FRAMES_OF_AN_IMPORT)
            for module in modules:
                importlib.import_module(module)
            self._waiting[name] = []

    def load_all(self) -> None:
        for module in self.modules:
            importlib.import_module(module)
