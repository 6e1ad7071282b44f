"""Stencils and sweeps in one, two and three dimensions."""

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


@workload("stencil", (24, 4_000, 40_000), lambda rng, n: (rng.uniform(1, 4, n), 600))
def maxwell_1d(permittivity, steps):
    cells = permittivity.size
    ez = np.zeros(cells)
    hy = np.zeros(cells - 1)
    impedance = 377.0
    for t in range(steps):
        hy += np.diff(ez) / impedance
        ez[0], ez[-1] = ez[1], ez[-2]
        ez[1:-1] += (hy[1:] - hy[:-1]) * impedance / permittivity[1:-1]
        ez[cells // 4] += np.exp(-(((t - 30) / 10) ** 2))
    return ez, hy


@workload("scalar-loop", (7, 50, 155), lambda rng, n: (np.zeros((n, n)), rng.random((n, n)), 10))
def over_relaxation(phi, charge, sweeps, omega=1.7):
    ny, nx = phi.shape
    h = 1.0 / (nx - 1)
    for _ in range(sweeps):
        largest = 0.0
        for j in range(1, ny - 1):
            for i in range(1, nx - 1):
                around = phi[j, i - 1] + phi[j, i + 1] + phi[j - 1, i] + phi[j + 1, i]
                change = omega * (0.25 * (around + h**2 * charge[j, i]) - phi[j, i])
                phi[j, i] += change
                largest = max(largest, abs(change))
        if largest < 1e-10:
            break
    return largest


@workload("stencil", (6, 50, 105), lambda rng, n: (rng.random((n, n, n)), (0.1, 0.1, 0.2), 15))
def heat_3d(temperature, spacing, steps, diffusivity=0.8):
    dx, dy, dz = spacing
    dt = min(dx, dy, dz) ** 2 / (6.5 * diffusivity)
    u = temperature.copy()
    for _ in range(steps):
        centre = u[1:-1, 1:-1, 1:-1]
        uxx = (u[2:, 1:-1, 1:-1] - 2 * centre + u[:-2, 1:-1, 1:-1]) / dx**2
        uyy = (u[1:-1, 2:, 1:-1] - 2 * centre + u[1:-1, :-2, 1:-1]) / dy**2
        uzz = (u[1:-1, 1:-1, 2:] - 2 * centre + u[1:-1, 1:-1, :-2]) / dz**2
        u[1:-1, 1:-1, 1:-1] += diffusivity * dt * (uxx + uyy + uzz)
        u[:, :, -1] = u[:, :, -2]
    return u
