"""How many threads a kernel may use: the limits that the user and the system have set."""

import ctypes
import itertools
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy._core

from guardjit import _runtime, settings

_MOST_THREADS = 64

# Names in a BLAS, or in the OpenMP library that it runs on. NumPy's wheels add the affixes.
_THREAD_COUNTS = ("omp_get_max_threads", "MKL_Get_Max_Threads", "flexiblas_get_num_threads")
_OPENBLAS_AFFIXES = tuple(itertools.product(("scipy_", ""), ("64_", "", "_64")))


def apply() -> None:
    """`GUARDJIT_THREADS` if it is set, and otherwise the least of all the other limits."""
    if settings.THREADS:
        _runtime.limit_threads(min(settings.THREADS, _MOST_THREADS), 0)
    else:
        limits = _MOST_THREADS, settings.OPENMP_THREADS, cpu_quota()
        _runtime.limit_threads(min(filter(None, limits)), _blas_thread_count())


def _blas_thread_count() -> int:
    """The address of the function that gives the thread limit of NumPy's BLAS, or zero.

    threadpoolctl sets that limit. Reading it there needs no registration with threadpoolctl, and
    so holds whichever of the two is imported first, also for a limit that is already in force.
    """
    library = ctypes.CDLL(vars(numpy._core)["_multiarray_umath"].__file__)
    names = [*_THREAD_COUNTS]
    for prefix, suffix in _OPENBLAS_AFFIXES:
        # A build without threads always answers 1, which is nobody's choice.
        is_threaded = getattr(library, f"{prefix}openblas_get_parallel{suffix}", None)
        if is_threaded and is_threaded():
            names.append(f"{prefix}openblas_get_num_threads{suffix}")
    found = next((getattr(library, name) for name in names if hasattr(library, name)), None)
    return ctypes.cast(found, ctypes.c_void_p).value or 0 if found else 0


def cpu_quota(process: Path = Path("/proc/self")) -> int | None:
    """The cores' worth of time, rounded up, that the process's cgroup and its ancestors allow."""
    return min(filter(None, map(_quota_of, _cpu_cgroups(process))), default=None)


def _read(file: Path) -> str:
    try:
        return file.read_text(errors="surrogateescape")
    except OSError as error:
        if error.errno is None:  # A signal handler raised it.
            raise
        return ""


def _quota_of(group: Path) -> int | None:
    """Version 2 has both numbers in one file, and says "max" for no limit. Version 1 says -1."""
    files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    match " ".join(_read(group / name) for name in files).split():
        case [quota, period] if quota.isdecimal() and period.isdecimal() and int(period):
            return math.ceil(int(quota) / int(period))
    return None


def _cpu_cgroups(process: Path) -> Iterator[Path]:
    """The folders of the process's cgroup and of its visible ancestors, in either version."""
    paths = {}
    for line in _read(process / "cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _read(process / "mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        kind, *details = filesystem.split(" ")
        if kind not in paths or (kind == "cgroup" and "cpu" not in details[-1].split(",")):
            continue
        # A container may have only a subtree mounted, and still be told its path from the top.
        root, mount_point = (field.replace("\\040", " ") for field in mount.split(" ")[3:5])
        if paths[kind].is_relative_to(root) and ".." not in paths[kind].parts:
            below = paths[kind].relative_to(root)
            yield from (Path(mount_point, group) for group in (below, *below.parents))
