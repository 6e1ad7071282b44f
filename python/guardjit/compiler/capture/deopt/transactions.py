"""Decides when stores must wait, because Python could not take over after them.

While a model of a builtin is running, every exit goes back to the fallback snapshot, which a
store would spoil. Such a stretch writes nothing else, so it is run as a transaction: its stores are
made together at its end, and if other code has changed anything by then, Python redoes it.
"""

from guardjit.compiler.bytecode import Role
from guardjit.compiler.capture.deopt.handover import hand_over
from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.machine import Machine


def can_resume(m: Machine) -> bool:
    try:
        hand_over(m, m.state, Role.SIDE, complete=False)
    except Unresumable:
        return False
    return True


def is_needed(m: Machine) -> bool:
    state = m.state
    if state.uncommitted:
        return True
    is_plain = not state.heap and all(
        f.instruction.resumable and not f.hidden for f in state.frames
    )
    return not is_plain and state.fallback is not None and not can_resume(m)
