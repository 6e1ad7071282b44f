"""Checkpoints, polls, breaks and returns.

While a generator or a model of a builtin is running, Python cannot take over. Exits then go back
to the anchor, the last checkpoint before it began, which is right as long as nothing is written.
"""

from typing import NoReturn

from guardjit.bytecode import Op, Role
from guardjit.capture import portable
from guardjit.capture.machine import Machine
from guardjit.capture.notes import Abandon, Unresumable
from guardjit.capture.recipes import Recipes, hand_over
from guardjit.capture.symbols import Site, Symbol
from guardjit.ir.graph import Origin
from guardjit.reasons import Reason


def break_earlier(
    m: Machine, site: Site, reason: Reason, detail: str = "", cause: Origin | None = None
) -> NoReturn:
    """Give up the path. In the next attempt, Python takes over at `site`."""
    if not m.spoiled:  # A spoiled attempt may be on a path that does not exist.
        m.notes.breaks.setdefault(site, (reason, detail, cause))
    m.incomplete = True
    raise Abandon


def checkpoint(m: Machine) -> None:
    state = m.state
    try:
        m.builder.checkpoint(*hand_over(m, state, Role.SIDE, complete=False))
    except Unresumable as obstacle:
        if state.anchor is None:
            break_earlier(m, obstacle.site, obstacle.reason)
        m.builder.checkpoint(*hand_over(m, state.anchor, Role.SIDE, complete=False))
    else:
        state.anchor = state.copy()
        state.anchor.anchor = None


def ends_in_call(m: Machine) -> bool:
    """Whether the result of a call would be all that the present instruction leaves."""
    return m.frame.instruction.op in (Op.CALL, Op.CALL_UNPACKED)


def checkpoint_with_result(m: Machine, result: Symbol) -> None:
    """After a call that writes: a checkpoint just past it, from which its result can be checked."""
    after = m.state.copy()
    after.anchor = None
    after.frames[-1].stack.append(result)
    after.move(m.frame.instruction.successors[0])
    m.builder.checkpoint(*hand_over(m, after, Role.SIDE, complete=False))
    m.next_anchor = after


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
    if state.stores and obstacle is None and _can_be_reentered(m):
        m.builder.poll(None, *recipe)
    else:
        m.builder.poll(m.builder.input(m.guards.forward(m.guards.recheck()), None), *recipe)
    return obstacle


def _can_be_reentered(m: Machine) -> bool:
    return all(portable.members(m, m.state, item) for item in portable.loop_iterators(m.state))


def leave(m: Machine, role: Role, complete: bool) -> None:
    """End the path just before the present instruction."""
    m.builder.leave(*hand_over(m, m.state, role, complete))


def finish(m: Machine, result: Symbol) -> None:
    """End the path with the function's result."""
    recipes = Recipes(m, m.state)
    recipes.apply_stores()
    m.builder.leave(recipes.tree(result), recipes.effects)
    m.returns = True
