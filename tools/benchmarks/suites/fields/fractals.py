"""Escape-time iteration with masks."""

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


@workload("indexed", (8, 250, 790), lambda rng, n: (n, n, 60))
def mandelbrot(width, height, iterations):
    x = np.linspace(-2.0, 0.6, width)
    y = np.linspace(-1.3, 1.3, height)
    c = x[np.newaxis, :] + 1j * y[:, np.newaxis]
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, dtype=int)
    alive = np.ones(c.shape, dtype=bool)
    for i in range(iterations):
        z[alive] = z[alive] ** 2 + c[alive]
        alive &= np.abs(z) <= 2
        counts[alive] = i + 1
    return counts


@workload("elementwise", (8, 200, 630), lambda rng, n: (n, 25))
def newton_basins(pixels, iterations, tolerance=1e-6):
    re, im = np.meshgrid(np.linspace(-1.5, 1.5, pixels), np.linspace(-1.5, 1.5, pixels))
    z = re + 1j * im
    steps = np.zeros(z.shape, dtype=np.int32)
    for _ in range(iterations):
        correction = (z**3 - 1) / (3 * z**2)
        moving = np.abs(correction) > tolerance
        if not moving.any():
            break
        z = np.where(moving, z - correction, z)
        steps += moving
    root = np.rint(np.angle(z) / (2 * np.pi / 3)).astype(int) % 3
    return root, steps
