"""The state machine of an entry point: the start of a function, or an OSR entry."""

from enum import Enum, auto

from guardjit.compiler.capture_frame import EntryHandle
from guardjit.compiler.tiering.signatures import Case


class State(Enum):
    """What is known of an entry point, over all the cases that have arrived there.

    Once given up, an OSR entry is closed, and a function no longer starts as Python in the hope
    of reaching one.
    """

    COLD = auto()  # No case has been worth compiling yet.
    COMPILED = auto()  # Some case has.
    GIVEN_UP = auto()
    PARTLY_GIVEN_UP = auto()  # Given up, but some case has been compiled, before or since.


class Event(Enum):
    COMPILE = auto()
    GIVE_UP = auto()


# An event that is not listed for a state leaves it as it is.
_TRANSITIONS = {
    (State.COLD, Event.COMPILE): State.COMPILED,
    (State.COLD, Event.GIVE_UP): State.GIVEN_UP,
    (State.COMPILED, Event.GIVE_UP): State.PARTLY_GIVEN_UP,
    (State.GIVEN_UP, Event.COMPILE): State.PARTLY_GIVEN_UP,
}


class EntryPoint:
    """One place where compiled code may begin. Holds no code object and nothing of the user's."""

    def __init__(self) -> None:
        self.state = State.COLD
        self.latest: EntryHandle | None = None  # Its newest compiled case.
        self.price = 0  # What a compile from here needs, if the last one had to wait.
        self.times_asked = self.asked_at = self.stride = 0  # How it is paced while it waits.
        self.ready_at = 0  # When the budget first covered a compile from here.
        self.plain_cases = 0
        self.overlong_cases = 0
        self.slower_cases: list[Case] = []  # Timed, and found slower than Python.

    def on(self, event: Event) -> None:
        self.state = _TRANSITIONS.get((self.state, event), self.state)

    @property
    def has_compiled(self) -> bool:
        return self.state in (State.COMPILED, State.PARTLY_GIVEN_UP)

    @property
    def is_given_up(self) -> bool:
        return self.state in (State.GIVEN_UP, State.PARTLY_GIVEN_UP)
