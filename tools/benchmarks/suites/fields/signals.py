"""Signal and image processing."""

import math

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


def recording(rng, n):
    sections = np.array([[0.02, 0.04, 0.02, 1, -1.48, 0.56], [0.02, 0.04, 0.02, 1, -1.70, 0.79]])
    return sections, rng.standard_normal(n)


@workload("scalar-loop", (37, 15_000, 150_000), recording)
def biquad_cascade(sections, x):
    y = np.array(x, dtype=float)
    for b0, b1, b2, _, a1, a2 in sections:
        z1 = z2 = 0.0
        for n in range(len(y)):
            sample = y[n]
            y[n] = b0 * sample + z1
            z1 = b1 * sample - a1 * y[n] + z2
            z2 = b2 * sample - a2 * y[n]
    return y


def photograph(rng, n):
    return (rng.integers(0, 256, (n, n), np.uint8),)


@workload("stencil", (9, 900, 2_850), photograph)
def sobel_edges(image, threshold=0.25):
    p = np.pad(image.astype(np.float32), 1, mode="reflect")
    gx = (p[:-2, 2:] + 2 * p[1:-1, 2:] + p[2:, 2:]) - (p[:-2, :-2] + 2 * p[1:-1, :-2] + p[2:, :-2])
    gy = (p[2:, :-2] + 2 * p[2:, 1:-1] + p[2:, 2:]) - (p[:-2, :-2] + 2 * p[:-2, 1:-1] + p[:-2, 2:])
    magnitude = np.hypot(gx, gy)
    magnitude /= magnitude.max()
    magnitude[magnitude < threshold] = 0
    return (255 * magnitude).astype(np.uint8)


@workload("transcendental", (9, 300, 950), lambda rng, n: (rng.random((n, n)),))
def bilateral_filter(image, radius=2, sigma_space=1.5, sigma_range=0.1):
    height, width = image.shape
    padded = np.pad(image, radius, mode="edge")
    total = np.zeros_like(image)
    weights = np.zeros_like(image)
    for dy in range(-radius, radius + 1):
        for dx in range(-radius, radius + 1):
            shifted = padded[radius + dy : radius + dy + height, radius + dx : radius + dx + width]
            spatial = math.exp(-(dx * dx + dy * dy) / (2 * sigma_space**2))
            weight = spatial * np.exp(-((shifted - image) ** 2) / (2 * sigma_range**2))
            total += weight * shifted
            weights += weight
    return total / weights
