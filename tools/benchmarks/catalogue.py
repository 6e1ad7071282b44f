"""Every workload of this package."""

import importlib
import pkgutil

import benchmarks
from benchmarks.workload import GROUPS, REGISTERED, Workload


def workloads() -> dict[str, Workload]:
    """By name, in the order of the groups."""
    for module in pkgutil.iter_modules(benchmarks.__path__):
        if not module.ispkg:
            importlib.import_module(f"benchmarks.{module.name}")
    ordered = sorted(REGISTERED.values(), key=lambda case: GROUPS.index(case.group))
    return {case.name: case for case in ordered}
