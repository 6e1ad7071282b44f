"""A place is `file:line`. It is kept in full, and shortened when it is shown."""

import contextlib
import os

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STRESS_TESTS = os.path.join(_PACKAGE, "stress", "")
_INSTALLED = f"{os.sep}site-packages{os.sep}"


def is_own_file(filename: str) -> bool:
    """Whether it is part of guardjit. The stress tests are not: they stand for a user's code."""
    return filename.startswith(_PACKAGE) and not filename.startswith(_STRESS_TESTS)


def installed_package(filename: str) -> str | None:
    """The path of the installed package that has this file. The stress tests have none."""
    head, mark, tail = filename.partition(f"-packages{os.sep}")
    is_installed = mark and not filename.startswith(_STRESS_TESTS)
    return head + mark + tail.partition(os.sep)[0] if is_installed else None


def short_place(place: str) -> str:
    """An installed file from its package's name on; any other from the working folder, if in it."""
    if place.startswith(_PACKAGE):
        return os.path.join("guardjit", place.removeprefix(_PACKAGE))
    if _INSTALLED in place:
        return place.rpartition(_INSTALLED)[2]
    with contextlib.suppress(OSError):  # The working folder may have been deleted.
        return place.removeprefix(os.path.join(os.getcwd(), ""))
    return place
