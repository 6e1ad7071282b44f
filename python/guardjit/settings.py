"""The environment variables, read once on import, and the log that they switch on."""

import os
import warnings

from guardjit import _cache

TOPICS = ("compiles", "guards", "invalidations", "breaks", "fallbacks", "graph")


def _switch(name: str) -> bool:
    value = os.environ.get(name, "").strip().lower()
    if value in ("1", "true", "yes", "on"):
        return True
    if value not in ("", "0", "false", "no", "off"):
        warnings.warn(f"{name}={value!r} is ignored: set it to 1 or 0", stacklevel=2)
    return False


def _topics(value: str) -> frozenset[str]:
    asked = set(value.lower().replace(",", " ").split()) - {"0"}
    if unknown := asked - {*TOPICS, "all", "1"}:
        warnings.warn(
            f"GUARDJIT_LOG has no topic {', '.join(sorted(unknown))}: "
            f"choose from {', '.join(TOPICS)}, or all",
            stacklevel=2,
        )
    return frozenset(TOPICS if asked & {"all", "1"} else asked - unknown)


def _count(value: str) -> int | None:
    return int(value) or None if value.strip().isdecimal() else None


def _threads(value: str) -> int | None:
    if value and not _count(value):
        warnings.warn(f"GUARDJIT_THREADS={value!r} is ignored: set it to 1 or more", stacklevel=2)
    return _count(value)


DISABLE = _switch("GUARDJIT_DISABLE")
STRICT = _switch("GUARDJIT_STRICT")
UNDER_TRACE = _switch("GUARDJIT_UNDER_TRACE")
LOG = _topics(os.environ.get("GUARDJIT_LOG", ""))
THREADS = _threads(os.environ.get("GUARDJIT_THREADS", "").strip())
# OpenMP takes a list, with a count for each level of nesting.
OPENMP_THREADS = _count(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0])

_cache.set_switches(DISABLE, UNDER_TRACE)


def logs(topic: str) -> bool:
    """Whether messages on `topic` are wanted."""
    return topic in LOG


def log(topic: str, message: str) -> None:
    """Send `message` to the logger `guardjit.<topic>`, or to stderr if nothing handles that."""
    if topic not in LOG:
        return
    import logging  # Slow to import, and most programs never get here.

    logger = logging.getLogger(f"guardjit.{topic}")
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
    if logger.hasHandlers():
        logger.info("%s", message)
    elif logging.lastResort is not None:
        logging.lastResort.handle(logging.makeLogRecord({"msg": f"[{logger.name}] {message}"}))
