"""Application code: library calls, logging, containers and handlers around the array work."""

import logging
from dataclasses import dataclass, field

import numpy as np

from benchmarks.workload import Suite, matrix, vectors

workload = Suite("core")

log = logging.getLogger(__name__)


@dataclass
class Dense:
    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, x):
        return np.maximum(x @ self.weights + self.bias, 0)


def network(rng, n):
    return [Dense(rng.standard_normal((128, 128)) / 11, rng.random(128)) for _ in range(4)]


@workload("library", (5, 1_000, 10_000), lambda rng, n: (network(rng, n), *matrix(128)(rng, n)))
def forward(layers, x):
    for layer in layers:
        x = layer(x)
    return x


@workload("library", (64, 262_144, 2_621_440), vectors(1))
def band_power(signal):
    spectrum = np.fft.rfft((signal - signal.mean()) * np.hanning(len(signal)))
    power = spectrum.real**2 + spectrum.imag**2
    return np.sort(power)[-10:] / power.sum()


@workload("library", (37, 500_000, 5_000_000), vectors(1))
def trimmed_mean(x, cut=1.5):
    kept = x[np.abs(x - x.mean()) < cut * x.std()]
    return kept.mean(), kept.size


@dataclass
class Monitor:
    calls: int = 0
    history: list = field(default_factory=list)


@workload(
    "messy",
    (37, 500_000, 5_000_000),
    lambda rng, n: (*vectors(2)(rng, n), {"gain": 1.5}, Monitor()),
)
def calibrate(raw, reference, options, monitor):
    monitor.calls += 1
    try:
        offset = options["offset"]
    except KeyError:
        offset = 0.25
    with np.errstate(divide="ignore"):
        ratio = (raw - offset) * options.get("gain", 1.0) / (reference * reference + raw)
    error = float(np.mean((ratio - 1.0) ** 2))
    log.debug(f"call {monitor.calls}: error {error:.3f}")
    monitor.history.append(error)
    if error > 0.01:
        ratio = 0.5 * ratio + 0.5 * np.clip(ratio * ratio - 0.1, 0.2, 1.8)
    return {"ratio": ratio, "error": error}


@workload("messy", (7, 50, 500), vectors(2))
def descend(x, target, rate=0.01):
    for step in range(2000):
        gradient = (x - target) * (1 + 0.1 * x * x)
        x = x - rate * gradient
        log.debug("step %d", step)
    return x
