"""An ordinary script for the demo: disks in a box, moved by the Metropolis method."""

import math
import random

import numpy as np

SIDE, STEP = 12.0, 0.3


class Disk:
    def __init__(self, x: float, y: float) -> None:
        self.x, self.y = x, y


def energy(disks: list[Disk], one: Disk, x: float, y: float) -> float:
    total = 0.0
    for other in disks:
        if other is not one:
            dx, dy = other.x - x, other.y - y
            dx, dy = dx - SIDE * round(dx / SIDE), dy - SIDE * round(dy / SIDE)
            inverse = 1.0 / (dx * dx + dy * dy)
            cube = inverse * inverse * inverse
            total += 4.0 * cube * (cube - 1.0)
    return total


def main() -> None:
    random.seed(1)
    disks = [Disk(1.5 * (n % 8), 1.5 * (n // 8)) for n in range(64)]
    changes = np.zeros(1500)
    for sweep in range(len(changes)):
        for disk in disks:
            x, y = disk.x + STEP * (random.random() - 0.5), disk.y + STEP * (random.random() - 0.5)
            change = energy(disks, disk, x, y) - energy(disks, disk, disk.x, disk.y)
            if change < 0 or random.random() < math.exp(-change):
                disk.x, disk.y = x, y
                changes[sweep] += change
    print(f"the energy changed by {changes.sum()}")


if __name__ == "__main__":
    main()
