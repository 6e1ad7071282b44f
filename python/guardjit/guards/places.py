"""A place is `file:line`. It is kept in full, and shortened when it is shown."""

import contextlib
import os

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_INSTALLED = f"{os.sep}site-packages{os.sep}"


def short_place(place: str) -> str:
    """An installed file from its package's name on; any other from the working folder, if in it."""
    if place.startswith(_PACKAGE):
        return os.path.join("guardjit", place.removeprefix(_PACKAGE))
    if _INSTALLED in place:
        return place.rpartition(_INSTALLED)[2]
    with contextlib.suppress(OSError):  # The working folder may have been deleted.
        return place.removeprefix(os.path.join(os.getcwd(), ""))
    return place
