"""Checkpoints, polls, breaks and returns.

While a generator or a model of a builtin is running, Python cannot take over. Exits then go back
to the anchor, the last checkpoint before it began, which is right as long as nothing is written.
"""

from typing import NoReturn

from guardjit import reasons
from guardjit.bytecode import Role
from guardjit.capture.machine import Machine
from guardjit.capture.notes import Restart, Unresumable
from guardjit.capture.recipes import Recipes, hand_over
from guardjit.capture.state import State
from guardjit.capture.symbols import Counter, Cursor, Enumerate, KeyCursor, Ref, Site, Symbol, Zip
from guardjit.ir.graph import Origin
from guardjit.reasons import Decline, Reason


def break_earlier(
    m: Machine, site: Site, reason: Reason, detail: str = "", cause: Origin | None = None
) -> NoReturn:
    """Start again, and this time let Python take over at `site`."""
    if not m.spoiled:  # A spoiled attempt may be on a path that does not exist.
        if site in m.notes.breaks:
            raise Decline(reason, detail)
        m.notes.breaks[site] = reason, detail, cause
    raise Restart


def checkpoint(m: Machine) -> None:
    state = m.state
    try:
        m.builder.checkpoint(*hand_over(m, state, Role.SIDE, complete=False))
    except Unresumable as obstacle:
        if state.anchor is None:
            break_earlier(m, obstacle.site, reasons.GENERATOR_ESCAPES)
        m.builder.checkpoint(*hand_over(m, state.anchor, Role.SIDE, complete=False))
    else:
        state.anchor = state.copy()
        state.anchor.anchor = None


def poll(m: Machine) -> Site | None:
    """Checkpoint and poll at a loop header. If they use the anchor, gives the reason's site."""
    state, obstacle = m.state, None
    checkpoint(m)
    try:
        recipe = hand_over(m, state, Role.POLL, complete=False)
    except Unresumable as found:
        assert state.anchor is not None
        obstacle, recipe = found.site, hand_over(m, state.anchor, Role.POLL, complete=False)
    # Leaving shows held stores to other threads, but pays only if the loop can be re-entered.
    if state.stores and obstacle is None and _can_be_reentered(state):
        m.builder.poll(None, *recipe)
    else:
        m.builder.poll(m.builder.input(m.guards.forward(m.guards.recheck()), None), *recipe)
    return obstacle


def _can_be_reentered(state: State) -> bool:
    held = [state.heap[item] for f in state.frames for item in f.stack if type(item) is Ref]
    iterators = (Counter, Cursor, KeyCursor, Enumerate, Zip)
    return all(type(record) is Counter for record in held if type(record) in iterators)


def leave(m: Machine, role: Role, complete: bool) -> None:
    """End the path just before the present instruction."""
    m.builder.leave(*hand_over(m, m.state, role, complete))


def finish(m: Machine, result: Symbol) -> None:
    """End the path with the function's result."""
    recipes = Recipes(m, m.state)
    recipes.apply_stores()
    m.builder.leave(recipes.tree(result), recipes.effects)
    m.returns = True
