"""Geometric means, and the report as JSON."""

import dataclasses
import importlib.metadata
import os
import platform
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.harness.contenders import PACKAGES
from benchmarks.harness.records import Measurement, Settings

Means = dict[str, dict[str, dict[str, float]]]  # by size, then heading, then contender


def mean_speedup(measurements: Iterable[Measurement]) -> float:
    return statistics.geometric_mean(found.speedup for found in measurements)


def split(measurements: Iterable[Measurement], attribute: str) -> dict[str, list[Measurement]]:
    """By an attribute of the trial, in order of appearance."""
    parts = defaultdict(list)
    for found in measurements:
        parts[getattr(found.trial, attribute)].append(found)
    return dict(parts)


def means(measurements: list[Measurement]) -> Means:
    """At each size: for each group, for each suite if there are several, and overall."""
    table: Means = {}
    for size, rows in split(measurements, "size").items():
        suites = {f"suite {name}": part for name, part in split(rows, "suite").items()}
        headings = split(rows, "group") | (suites if len(suites) > 1 else {}) | {"overall": rows}
        table[size] = {
            heading: {name: mean_speedup(own) for name, own in split(part, "contender").items()}
            for heading, part in headings.items()
        }
    return table


def as_json(
    measurements: list[Measurement], hits: list[Measurement], settings: Settings
) -> dict[str, Any]:
    return {
        "machine": {"processor": _processor(), "cores": os.cpu_count()},
        "versions": _versions(),
        "settings": dataclasses.asdict(settings),
        "means": means(measurements),
        "hit_seconds": {found.trial.contender: found.warm_seconds for found in hits},
        "measurements": [_flat(found) for found in measurements],
    }


def _flat(found: Measurement) -> dict[str, Any]:
    fields = dataclasses.asdict(found)
    return {**fields.pop("trial"), **fields, "speedup": found.speedup}


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    text = description.read_text() if description.exists() else ""
    return next(iter(re.findall(r"model name\s*: (.*)", text)), platform.machine())


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        for distribution in importlib.metadata.distributions(name=package):
            versions.setdefault(package, distribution.version)
    return versions
