"""Names change under guards that have long been skipping their lookup."""

import functools
import types
from collections.abc import Callable
from typing import Any

import guardjit
from guardjit.stress.scenarios import Run, scenario

MODULE = """
class Base:
    a = b = 0.5
class Kind(Base):
    pass
def new_module():
    made = types.ModuleType("made")
    made.a = made.b = 0.5
    return made
def closing(cell):
    def read(argument):
        return cell
    return read
module, instance, space = new_module(), Kind(), types.SimpleNamespace(a=0.5)
a, read = 0.5, closing(types.SimpleNamespace(a=0.5, b=0.5))
cell = read.__closure__[0]
"""

OWNERS = ["Base", "Kind", "module", "instance", "space", "cell.cell_contents"]
PATHS = ["a", "b", "max", *(f"{owner}.{name}" for owner in OWNERS for name in "ab")]
PATHS += ["argument.a", "argument.b"]

# Most free an object first, so that the next one is likely to have its address.
CHANGES = [
    *["{owner}.{name} = None; {owner}.{name} = float('{n}')"] * 4,
    "{owner}.{name} = {n}",
    "{owner}.{name} = 0; del {owner}.{name}",
    "for k in range({n}): setattr({owner}, f'filler{{k}}', k)",
    "{name} = None; {name} = float('{n}')",
    "max = {n}",
    "globals().pop('max', None), globals().pop('{name}', None)",
    "globals().update((f'filler{{k}}', k) for k in range(4 * {n}))",
    "module = None; module = new_module()",
    "vars(module).clear(); module.{name} = float('{n}')",
    "space = None; space = types.SimpleNamespace({name}=float('{n}'))",
    "instance = None; instance = Kind()",
    "instance.__dict__ = dict({name}=float('{n}'))",
    "vars(instance)",
    "instance.__class__ = Base",
    "Kind = type('Kind', (Base,), dict({name}={n}))",
    "cell.cell_contents = None; cell.cell_contents = types.SimpleNamespace({name}={n})",
]


def _source(frame: guardjit.Frame, path: str) -> guardjit.Source:
    first, *rest = path.replace("cell.cell_contents", "cell").split(".")
    start = {"cell": frame.cell, "argument": frame.local}.get(first, frame.global_)
    return functools.reduce(guardjit.Source.attr, rest, start(first))


def _or_missing(read: Callable[..., object], *arguments: Any) -> object:
    try:
        return read(*arguments)
    except (AttributeError, NameError):
        return "missing"


@scenario()
def changing_names(run: Run) -> None:
    names: dict[str, Any] = {"types": types}
    exec(MODULE, names)
    paths = {path: run.rng.random() < 0.5 for path in run.rng.sample(PATHS, 8)}
    expressions = [compile(path, "<path>", "eval") for path in paths]

    def guard(frame: guardjit.Frame, path: str) -> Callable[[tuple[object, ...]], object]:
        source = _source(frame, path)
        if paths[path]:
            source.guard_type()
            position = frame.forward(source)
            return lambda passed: passed[position]
        is_number = source.guard_type() in (int, float)
        value = source.guard_value() if is_number else source.guard_identity()
        return lambda passed: value

    def compiler(frame: guardjit.Frame) -> Callable[..., list[object]]:
        parts = [_or_missing(guard, frame, path) for path in paths]
        return lambda *passed: [part(passed) if callable(part) else part for part in parts]

    read = guardjit.specialize(compiler, max_entries=100)(names["read"])
    for _ in range(25):
        owner, name = run.rng.choice(OWNERS), run.rng.choice("ab")
        change = run.rng.choice(CHANGES).format(owner=owner, name=name, n=run.rng.randrange(40))
        exec(change, names)
        argument = {"argument": names[run.rng.choice(["instance", "instance", "Kind"])]}
        want = repr([_or_missing(eval, each, names, argument) for each in expressions])
        for _ in range(run.rng.choice([1, 6, 20])):
            run.check(repr(read(argument["argument"])), want, f"{list(paths)} after {change}")
        del argument
        run.count("changes")
        run.disturb()
