"""Weather and fluid codes."""

import numpy as np

from benchmarks.workload import Suite

workload = Suite("fields")


def pressure_poisson(p, source, dx, iterations):
    for _ in range(iterations):
        old = p.copy()
        p[1:-1, 1:-1] = 0.25 * (
            old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1] - dx**2 * source
        )
        p[:, -1] = p[:, -2]
        p[:, 0] = p[:, 1]
        p[0, :] = p[1, :]
        p[-1, :] = 0


def transport(f, u, v, dx, viscosity):
    middle = f[1:-1, 1:-1]
    advection = u * (middle - f[1:-1, :-2]) + v * (middle - f[:-2, 1:-1])
    diffusion = f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1] - 4 * middle
    return viscosity * diffusion / dx**2 - advection / dx


@workload("stencil", (8, 64, 200), lambda rng, n: (*(np.zeros((n, n)) for _ in "uvp"), 25))
def lid_driven_cavity(u, v, p, steps, density=1.0, viscosity=0.1):
    dx = 2 / (u.shape[1] - 1)
    dt = 0.1 * dx**2
    for _ in range(steps):
        u[-1, :] = 1.0
        divergence = (u[1:-1, 2:] - u[1:-1, :-2] + v[2:, 1:-1] - v[:-2, 1:-1]) / (2 * dx)
        pressure_poisson(p, density * divergence / dt, dx, 20)
        du = transport(u, u[1:-1, 1:-1], v[1:-1, 1:-1], dx, viscosity)
        dv = transport(v, u[1:-1, 1:-1], v[1:-1, 1:-1], dx, viscosity)
        u[1:-1, 1:-1] += dt * (du - (p[1:-1, 2:] - p[1:-1, :-2]) / (2 * density * dx))
        v[1:-1, 1:-1] += dt * (dv - (p[2:, 1:-1] - p[:-2, 1:-1]) / (2 * density * dx))
    return u, v, p


CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
WEIGHTS = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
OPPOSITE = [0, 3, 4, 1, 2, 7, 8, 5, 6]


def channel(rng, n):
    y, x = np.mgrid[:n, : 2 * n]
    cylinder = (x - n / 2) ** 2 + (y - n / 2) ** 2 < (n / 5) ** 2
    return WEIGHTS * (1 + 0.01 * rng.standard_normal((n, 2 * n, 9))), cylinder, 12


@workload("stencil", (6, 60, 190), channel)
def lattice_boltzmann(f, obstacle, steps, tau=0.6):
    for _ in range(steps):
        for i in range(9):
            f[:, :, i] = np.roll(f[:, :, i], (CY[i], CX[i]), axis=(0, 1))
        bounced = f[obstacle][:, OPPOSITE]
        rho = np.sum(f, axis=2)
        ux = np.sum(f * CX, axis=2) / rho
        uy = np.sum(f * CY, axis=2) / rho
        equilibrium = np.empty_like(f)
        for i, (cx, cy, w) in enumerate(zip(CX, CY, WEIGHTS, strict=True)):
            cu = 3 * (cx * ux + cy * uy)
            equilibrium[:, :, i] = rho * w * (1 + cu + 0.5 * cu**2 - 1.5 * (ux**2 + uy**2))
        f += (equilibrium - f) / tau
        f[obstacle] = bounced
    return ux, uy


LATENT_HEAT = 2.501e6
HEAT_CAPACITY = 1004.0


def saturation_mixing_ratio(temperature, pressure):
    vapour_pressure = 611.2 * np.exp(17.67 * (temperature - 273.15) / (temperature - 29.65))
    return 0.622 * vapour_pressure / (pressure - vapour_pressure)


def atmosphere(rng, n):
    shape = (30, n, n)
    pressure = np.linspace(1e5, 3e4, 30)
    return rng.uniform(290, 305, shape), rng.random(shape) / 80, rng.random(shape) / 500, pressure


@workload("transcendental", (3, 90, 285), atmosphere)
def warm_rain(theta, vapour, cloud, pressure, dt=10.0):
    p = pressure[:, np.newaxis, np.newaxis]
    exner = (p / 1e5) ** 0.2854
    for _ in range(3):
        temperature = theta * exner
        saturated = saturation_mixing_ratio(temperature, p)
        slope = LATENT_HEAT**2 * saturated / (HEAT_CAPACITY * 461.5 * temperature**2)
        condensed = np.maximum((vapour - saturated) / (1 + slope), -cloud)
        vapour -= condensed
        cloud += condensed
        theta += LATENT_HEAT / (HEAT_CAPACITY * exner) * condensed
    rain = dt * 1e-3 * np.maximum(cloud - 1e-3, 0.0)
    cloud -= rain
    return rain.sum(axis=0)


def shock_tube(rng, n):
    left = np.arange(n) < n // 2
    return np.array([np.where(left, 1.0, 0.125), np.zeros(n), np.where(left, 2.5, 0.25)]), 120


@workload("stencil", (16, 3_000, 30_000), shock_tube)
def euler_rusanov(state, steps, gamma=1.4, courant=0.5):
    dx = 1.0 / state.shape[1]
    time = 0.0
    for _ in range(steps):
        q = np.pad(state, ((0, 0), (1, 1)), mode="edge")
        rho, momentum, energy = q
        u = momentum / rho
        p = (gamma - 1) * (energy - 0.5 * rho * u**2)
        speed = np.abs(u) + np.sqrt(gamma * p / rho)
        flux = np.stack([momentum, momentum * u + p, u * (energy + p)])
        fastest = np.maximum(speed[:-1], speed[1:])
        face = 0.5 * (flux[:, :-1] + flux[:, 1:]) - 0.5 * fastest * (q[:, 1:] - q[:, :-1])
        dt = courant * dx / speed.max()
        state = state - dt / dx * (face[:, 1:] - face[:, :-1])
        time += dt
    return state, time
