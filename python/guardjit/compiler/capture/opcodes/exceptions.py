"""`except` clauses for exceptions that are certain under the guards, such as a missing key.

No exception object is made, and Python cannot take over while one is being handled. So whatever
needs the object, or stops the capture of the handler, makes a break where it would be raised.
"""

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Opcode
from guardjit.compiler.capture.objects import classes
from guardjit.compiler.capture.objects.exceptions import CaughtException
from guardjit.compiler.capture.objects.namespaces import class_objects
from guardjit.compiler.capture.state.machine import Certain, Machine, handles
from guardjit.compiler.reasons import Decline

_OFTEN_CAUGHT = (KeyError, IndexError, AttributeError)


def catch(m: Machine, raised: Decline) -> bool:
    """Go to the innermost frame's handler for an exception, if that can be done."""
    frame, handler = m.frame, m.frame.instruction.handler
    if not isinstance(raised, Certain) or raised.exception not in _OFTEN_CAUGHT:
        return False
    if handler is None or not frame.instruction.resumable:
        return False
    frame.raised = m.state.location
    frame.stack[handler.depth :] = [CaughtException(frame.raised, raised.exception)]
    m.state.answers = ()
    m.state.move(handler.target)
    return True


@handles(Opcode.UNSUPPORTED)
def run_handler_instruction(m: Machine, name: str) -> None:
    if name == "CHECK_EXC_MATCH":
        kinds = class_objects.alternatives(m, m.pop())
        for kind in kinds:
            if m.type_of(kind) is not type or BaseException not in classes.order(m, kind):
                raise Decline(reasons.UNKNOWN_STATEMENT, "except")
        caught = m.frame.stack[-1]
        assert type(caught) is CaughtException
        m.push(any(classes.is_subclass(m, caught.exception, kind) for kind in kinds))
    elif name not in ("PUSH_EXC_INFO", "POP_EXCEPT"):
        raise Decline(reasons.UNKNOWN_STATEMENT, name)
