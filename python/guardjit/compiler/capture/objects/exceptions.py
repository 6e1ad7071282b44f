"""The exception that an `except` clause is handling."""

from typing import NoReturn

from guardjit.compiler import reasons
from guardjit.compiler.capture.deopt.materialisation import Materialiser
from guardjit.compiler.capture.objects.protocol import VirtualObject
from guardjit.compiler.capture.state.hints import Unresumable
from guardjit.compiler.capture.state.symbols import Location, Symbol, record


@record
class CaughtException(VirtualObject):
    """Only its class is known, so any use of it makes Python take over where it was raised."""

    raised_at: Location
    exception: type[BaseException]
    fixed = ("raised_at", "exception")

    def check_usable(self) -> None:
        raise Unresumable(self.raised_at, reasons.WILL_RAISE)

    def materialise(self, out: Materialiser, this: Symbol) -> NoReturn:
        raise Unresumable(self.raised_at, reasons.WILL_RAISE)
