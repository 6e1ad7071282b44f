"""The processor that code is written for."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from guardjit.compiler.llvm import engine

_AVX512 = frozenset({"avx512f", "avx512vl", "avx512bw", "avx512dq"})
# The first processors with AVX-512 lower their clock for 512-bit code. They all lack this feature.
_FULL_SPEED = "avx512vbmi2"
_CACHES = Path("/sys/devices/system/cpu/cpu0/cache")
_USUAL_CACHE_BYTES = {1: 32 << 10, 2: 512 << 10}


class Target(NamedTuple):
    """No result depends on any of this, only the speed."""

    vector_bytes: int
    features: frozenset[str]  # By LLVM's names.
    first_cache_bytes: int
    second_cache_bytes: int

    @property
    def has_masks(self) -> bool:
        """Whether there are mask registers, and quick loads and stores of some lanes only."""
        return self.features >= _AVX512

    @property
    def attributes(self) -> str:
        """What a function must say, so that LLVM uses no more of the host than this."""
        if not (unused := engine.host_features() - self.features):
            return ""
        listed = ",".join([engine.feature_string(), *[f"-{name}" for name in sorted(unused)]])
        return f'"target-features"="{listed}" '


def _cache_bytes(level: int) -> int:
    """Linux lists the first level's cache for data, then that for code, and then the second."""
    try:
        size = (_CACHES / f"index{2 * (level - 1)}" / "size").read_text()
        return int(size.strip().removesuffix("K")) << 10 or _USUAL_CACHE_BYTES[level]
    except (OSError, ValueError):
        return _USUAL_CACHE_BYTES[level]


@functools.cache
def host() -> Target:
    features = engine.host_features()
    is_wide = features >= _AVX512 and _FULL_SPEED in features
    # Where registers have 128 bits, pairs of them keep the processor as busy as wider ones would.
    return Target(64 if is_wide else 32, features, _cache_bytes(1), _cache_bytes(2))


def runnable() -> dict[int, Target]:
    """A target for each width of vector that this machine can run, by its bits."""
    own = host()
    older = own._replace(features=frozenset(f for f in own.features if "avx512" not in f))
    found = {8 * size: older._replace(vector_bytes=size) for size in (16, 32)}
    if own.has_masks:
        found[512] = own._replace(vector_bytes=64)
    return found


_chosen: ContextVar[Target | None] = ContextVar("target", default=None)


def current() -> Target:
    return _chosen.get() or host()


@contextmanager
def using(target: Target) -> Iterator[None]:
    """Have this thread write code for another target, to test it."""
    token = _chosen.set(target)
    try:
        yield
    finally:
        _chosen.reset(token)
