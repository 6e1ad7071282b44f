"""What the pickles in this folder refer to by name. Renaming any of it breaks them."""


def smooth(values, weight=0.25):
    """Mix each value with its neighbours."""
    return weight * (values[2:] + values[:-2]) + (1 - 2 * weight) * values[1:-1]


def by_type(frame):
    name = frame.local("values").guard_type().__name__
    return lambda values, weight=0.25: name
