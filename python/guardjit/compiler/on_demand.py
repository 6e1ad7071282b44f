"""Imports the parts of the compiler that few programs need, when they are first used."""

import functools
import importlib
from collections.abc import Mapping
from typing import Any

_FRAMES_OF_AN_IMPORT = 40  # With those that it makes in turn.


def _require_stack(frames: int) -> None:
    """An import that met the recursion limit half-way would leave its tables half filled."""
    if frames:
        _require_stack(frames - 1)


@functools.cache
def module(name: str) -> Any:
    _require_stack(_FRAMES_OF_AN_IMPORT)
    return importlib.import_module(name)


class Index:
    """Says which modules of a package must be imported before a name is looked up in its tables.

    tests/compiler/test_loading.py holds each index to what its modules enter.
    """

    def __init__(self, package: str, names: Mapping[str, str]) -> None:
        """`names` has the names that each module serves, with spaces between them."""
        self.modules = {f"{package}.{path}": text.split() for path, text in names.items()}
        self._by_name: dict[str, list[str]] = {}
        for path, served in self.modules.items():
            for name in served:
                self._by_name.setdefault(name, []).append(path)

    def load(self, name: str) -> None:
        for path in self._by_name.get(name, ()):
            module(path)

    def load_all(self) -> None:
        for path in self.modules:
            module(path)
