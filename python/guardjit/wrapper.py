"""Makes the native dispatcher behave like the function inside it."""

import functools
import sys
from types import FunctionType
from typing import Any

from guardjit import _cache, pickling
from guardjit.cache.client import Client


def wrap(function: FunctionType, client: Client) -> _cache.Dispatcher:
    entry_list = client.entry_list_for(function.__code__)
    dispatcher = _cache.make_dispatcher(function, client, entry_list)
    entry_list.add_dispatcher(dispatcher)
    functools.update_wrapper(dispatcher, function)
    return dispatcher


def _represent(self: _cache.Dispatcher) -> str:
    verb = "compiled" if self._client.transparent else "specialized"
    return f"<{verb} function {self._function.__qualname__} at {id(self):#x}>"


def _reduce(self: _cache.Dispatcher) -> Any:
    return pickling.reduce(self, pickler=sys._getframe(1).f_globals.get("__name__", ""))


_MEMBERS = {
    "__repr__": _represent,
    "__reduce__": _reduce,
    "__setstate__": pickling.restore,
    "__copy__": lambda self: self,
    "__deepcopy__": lambda self, memo: self,
}
for _name, _member in _MEMBERS.items():
    setattr(_cache.Dispatcher, _name, _member)
