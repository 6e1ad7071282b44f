"""Many small complex matrix products at once: lattice gauge theory and optics."""

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


def dagger(u):
    return np.conj(np.swapaxes(u, -1, -2))


def gauge_field(rng, n):
    shape = (3, n, n, n, 3, 3)
    return ((rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / 2.5,)


@workload("library", (2, 21, 45), gauge_field)
def plaquette(links):
    dimensions = links.shape[0]
    total = 0.0
    for mu in range(dimensions):
        for nu in range(mu):
            forward = links[mu] @ np.roll(links[nu], -1, axis=mu)
            backward = links[nu] @ np.roll(links[mu], -1, axis=nu)
            total += np.einsum("...ij,...ji->...", forward, dagger(backward)).real.mean()
    return total / (3 * dimensions * (dimensions - 1) / 2)


def coating(rng, n):
    indices = np.tile([2.3 + 0.001j, 1.45 + 0j], 8)
    return np.linspace(400, 800, n), indices, rng.uniform(50, 110, 16)


@workload("transcendental", (7, 3_000, 30_000), coating)
def thin_film_reflectance(wavelengths, indices, thicknesses, substrate=1.52):
    total = np.tile(np.eye(2, dtype=complex), (len(wavelengths), 1, 1))
    for index, thickness in zip(indices, thicknesses, strict=True):
        phase = 2 * np.pi * index * thickness / wavelengths
        layer = np.empty_like(total)
        layer[:, 0, 0] = layer[:, 1, 1] = np.cos(phase)
        layer[:, 0, 1] = -1j * np.sin(phase) / index
        layer[:, 1, 0] = -1j * np.sin(phase) * index
        total = total @ layer
    b = total[:, 0, 0] + total[:, 0, 1] * substrate
    c = total[:, 1, 0] + total[:, 1, 1] * substrate
    return np.abs((b - c) / (b + c)) ** 2
