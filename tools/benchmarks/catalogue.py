"""Every workload of this package."""

import importlib
import pkgutil

from benchmarks import suites
from benchmarks.workload import GROUPS, REGISTERED, Workload


def workloads() -> dict[str, Workload]:
    """By name, in the order of the groups."""
    for module in pkgutil.walk_packages(suites.__path__, f"{suites.__name__}."):
        importlib.import_module(module.name)
    ordered = sorted(REGISTERED.values(), key=lambda case: (GROUPS.index(case.group), case.field))
    return {case.name: case for case in ordered}
