"""Functions that between them use every statement that a continuation must be able to resume.

Each takes a list, to which it appends what it does, and returns or raises.
"""

# ruff: noqa: C416

import contextlib
import sys

CORPUS = []
counter = 0


def case(function):
    CORPUS.append(function)
    return function


class Manager:
    def __init__(self, log, swallow=False):
        self.log, self.swallow = log, swallow

    def __enter__(self):
        self.log.append("enter")
        return len(self.log)

    def __exit__(self, kind, value, traceback):
        self.log.append(("exit", kind))
        return self.swallow


def scale(value, by=2, *more, shift=0, **named):
    return value * by + shift + sum(more) + len(named)


def double(value):
    twice = value + value
    return twice


@case
def arithmetic(log):
    a, b = 7, 2.5
    a += 3
    a, b = b, a
    log.append((-a, +b, ~b, a // 2, b % 3, b**2, b << 1, b & 6, b | 1, b ^ 3, a / b, not a))
    return 1 < a <= b != 3, a and b, 0 or b, a is b, a is not None, b in (1, 10), not not a


@case
def containers(log):
    a, *rest, z = range(5)
    items = [a, *rest, z]
    items[1:3] = [9]
    del items[0]
    table = {"x": a, "y": z, **{a: z}}
    table[z] = items[::2], items[1:], (*rest, a), {a, *rest}
    del table["x"]
    return table, f"{a!r:>{z}} {z:03d} {table['y']!s}{a}"


@case
def calls(log):
    log.append(scale(1, 2, 3, shift=double(4), other=0))
    log.append(scale(*[1, 2], **{"shift": 1}, other=2))
    log.extend(sorted(map(double, "ba"), key=lambda text, up=str.upper, *, k=1: up(text) * k))
    log.append("-".join(str(double(n)) for n in range(3)))
    return any(n > 1 for n in range(3)), tuple(n for n in "ab"), dict.fromkeys("a", double(1))


@case
def loops(log):
    for i in range(3):
        for j in [4, 5, 6]:
            if j == 5:
                continue
            if i == 1:
                break
            log.append(double(i) + j)
        else:
            log.append("else")
    while i < 6:
        i += 1
        if i == 4:
            continue
        log.append(i)
    for k, (letter, n) in enumerate(zip("ab", range(9, 0, -4), strict=False)):
        for part in (letter, n):
            for character in "xy":
                if k:
                    return part, character


@case
def growing_list(log):
    items = [1]
    for item in items:
        if item < 4:
            items.append(item + 1)
    shared = iter(range(6))
    for item in shared:
        log.append((item, next(shared)))
    return items, [n for n in range(2**63 - 3, 2**63 - 1)], [n for n in range(0, 2**63 - 1, 2**62)]


@case
def comprehensions(log):
    x = "outer"
    log.append([double(x) for x in range(3) if x])
    log.append({x: [x * y for y in range(x)] for x in range(3)})
    log.append([[x for x in range(x)] for x in range(3)])
    log.append([get() for get in [lambda: y for y in range(2)]])  # noqa: B023
    log.append({(last := n) % 2 for n, _ in [(1, 2), (2, 3)]})
    log.append(x)
    x = [x for x in x]
    return x, last


@case
def failing_comprehension(log):
    x = "outer"
    try:
        return [1 // x for x in (1, 0)]
    except ZeroDivisionError:
        log.append(double(x))
    return x + "!"


@case
def cells(log):
    total = 0

    def add(n: int) -> int:
        nonlocal total
        total += n
        log.append(total)
        return total

    for n in range(3):
        total += add(n)
    seen = total
    del total
    with contextlib.suppress(NameError):
        add(1)
    return seen


@case
def global_variable(log):
    global counter
    counter = 1
    counter += double(counter)
    return counter


@case
def handlers(log):
    for key in ("a", "b", None):
        try:
            try:
                value = {"a": 1}[key.lower()]
            except KeyError as error:
                log.append((repr(error), sys.exc_info()[0]))
                value = double(2)
                continue
            else:
                log.append("else")
            finally:
                log.append(("finally", sys.exc_info()[0]))
        except AttributeError:
            value += 1
        log.append((value, sys.exc_info()[0]))
    return value * 2


@case
def exception_groups(log):
    try:
        raise ExceptionGroup("both", [KeyError(1), ValueError(2)])
    except* KeyError:
        log.append("key")
    except* ValueError:
        log.append("value")
    return double(len(log))


@case
def blocks(log):
    with Manager(log) as a, Manager(log, swallow=True) as b:
        log.append(double(a + b))
        raise KeyError(a)
    for n in range(3):
        with Manager(log):
            if n == 0:
                continue
            for m in [n]:
                return double(m)


@case
def raising(log):
    with Manager(log):
        try:
            assert len(log) > 5, f"only {len(log)}"
        finally:
            log.append("finally")


@case
def unbound_local(log):
    if len(log) > 5:
        late = 1
    early = 2
    del early
    log.append(double(1))
    return late + 1


@case
def imports_classes_and_patterns(log):
    import os.path as paths
    from math import floor

    class Local:
        size = floor(2.5)

    for subject in ([1, 2, 3], {"k": 4}, 5, Local):
        match subject:
            case [first, *others]:
                log.append((first, others))
            case {"k": found}:
                log.append(found)
            case int(n) if n > 1:
                log.append(n)
            case _:
                log.append(subject.size)
    return paths.basename("a/b")


class Base:
    def describe(self, log):
        log.append("base")
        return 1


class Derived(Base):
    @property
    def doubler(self):
        return double

    def describe(self, log):
        first = super().describe(log) + super(Derived, self).describe(log)  # noqa: UP008
        self.seen = first + self.doubler(3)
        seen = self.seen
        del self.seen
        return seen + super().describe(*[log])

    def enclose(self, log):
        get = lambda: type(self).__name__  # noqa: E731
        return super().describe(log), get(), [__class__.__name__ for _ in "a"]


# Enough constants, locals and distance for every kind of argument to need a prefix.
_steps = "".join(f"        v{n} = v{n - 1} + {n + 0.5}\n" for n in range(1, 270))
_source = f"def long_function(log):\n    for v0 in (1, 2):\n{_steps}    return v269"
exec(_source)
