"""Calls of a logger that do nothing, because their level is off."""

import logging
from collections.abc import Sequence
from types import CodeType, FunctionType

from guardjit.compiler.capture.objects import classes, constants
from guardjit.compiler.capture.objects.callables import functions
from guardjit.compiler.capture.objects.calls import shortcut_for
from guardjit.compiler.capture.objects.containers import dicts
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.symbols import MISSING, GuardedInput, Symbol

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO}
_METHODS = ("isEnabledFor", "getEffectiveLevel", *_LEVELS)
_SETTINGS = ("disabled", "level", "parent", "_disable", "_cache", *_METHODS)


@shortcut_for(logging, *[f"Logger.{name}" for name in _METHODS])
def answer(m: Machine, code: CodeType, args: Sequence[Symbol], kwargs: dict[str, Symbol]) -> Symbol:
    """The result of a call that needs only guards, or MISSING."""
    name = code.co_name
    if len(args) < 2 or type(logger := args[0]) is not GuardedInput:
        return MISSING
    if any(place.key in _SETTINGS for place in m.state.stores) or {"msg", "self"} & kwargs.keys():
        return MISSING
    if name in _LEVELS:
        is_off = _is_stock(m, logger, "isEnabledFor") and _is_on(m, logger, _LEVELS[name]) is False
        return None if is_off else MISSING
    if name == "isEnabledFor" and len(args) == 2 and not kwargs and m.type_of(args[1]) is int:
        return _is_on(m, logger, constants.value_of(m, args[1]))
    return MISSING


def _own(m: Machine, owner: Symbol, name: str) -> Symbol:
    if type(owner) is not GuardedInput:
        return MISSING
    return m.resolve(m.inputs.find(owner.source.own_attr(name)))


def _is_stock(m: Machine, logger: GuardedInput, name: str) -> bool:
    found = classes.lookup(m, classes.class_of(m, logger), name)
    if type(found) is not GuardedInput or m.type_of(found) is not FunctionType:
        return False
    code = functions.code_of(m, found)
    is_same = (code.co_filename, code.co_qualname) == (logging.__file__, f"Logger.{name}")
    return is_same and _own(m, logger, name) is MISSING


def _is_on(m: Machine, logger: GuardedInput, level: int) -> Symbol:
    """What the logger remembers of a level or, if it has not been asked yet, would work out."""
    m.type_of(logger)
    cache = _own(m, logger, "_cache")
    if _own(m, logger, "disabled") is not False or cache is MISSING or m.type_of(cache) is not dict:
        return MISSING
    remembered = m.resolve(dicts.get(m, cache, level))
    if remembered is not MISSING:
        return remembered if type(remembered) is bool else MISSING
    if not _is_stock(m, logger, "getEffectiveLevel"):
        return MISSING
    ancestor: Symbol = logger
    while type(ancestor) is GuardedInput and ancestor.source.own_attr("level").guard_exists():
        if threshold := ancestor.source.own_attr("level").guard_value():
            return False if level < threshold else MISSING
        ancestor = _own(m, ancestor, "parent")
    return MISSING
