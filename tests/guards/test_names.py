"""Guards on globals and attributes take short cuts, which must see every change."""

import abc
import random
import types

import pytest

import guardjit
from guardjit.stress.scenarios import Run
from guardjit.stress.scenarios.names import changing_names

MISSING = "missing"


def reading(source_of, scope=None):
    """A function that gives the value of a source, as it was when its entry was made."""

    def compiler(frame):
        frame.function.attr("__name__").guard_value()  # A lone read is never memoised.
        try:
            value = source_of(frame).guard_value()
        except (AttributeError, LookupError, NameError):
            value = MISSING
        return lambda owner: value

    return guardjit.specialize(compiler, max_entries=500)(eval("lambda owner: None", scope or {}))


def agrees(function, owner, expected):
    """It leaves one entry, with its caches and its memo filled, for the next change to meet."""
    answers = [function(owner)]
    guardjit.reset(function)
    answers.append(function(owner))
    with guardjit.frozen():
        answers += [function(owner) for _ in range(8)]
    return answers == [expected] * 10


@pytest.mark.parametrize("size", [0, 5, 80, 300, 40_000])
def test_globals_and_builtins_in_dicts_of_every_size(size):
    rng, fallback = random.Random(size), {}
    scope = {f"name{n}": n for n in range(size)} | {"__builtins__": fallback}
    names = [f"name{n}" for n in range(8)]
    readers = {name: reading(lambda frame, n=name: frame.global_(n), scope) for name in names}
    for step in range(30):
        space, name = rng.choice([scope, scope, fallback]), rng.choice(names)
        if rng.random() < 0.4:
            space.pop(name, None)
        else:  # The name is sometimes not the interned one.
            space[rng.choice([name, name[:2] + name[2:]])] = step
        if step == 25:
            scope[1] = "a key that is not a string"
        for name, reader in readers.items():
            assert agrees(reader, None, scope.get(name, fallback.get(name, MISSING)))


@pytest.mark.parametrize("index", [0, -1, 2])
def test_items_on_the_way_to_a_name(index):
    def rate(frame):
        return frame.local("owner").attr("layers").item(index).item("rate")

    model, function = types.SimpleNamespace(layers=[{"rate": 1}]), reading(rate)
    for change in [
        lambda: None,
        lambda: model.layers.append({"".join("rate"): 2}),
        lambda: model.layers[-1].update(rate=3),
        lambda: model.layers.extend({"rate": n} for n in range(100)),
        lambda: model.layers.reverse(),
        lambda: setattr(model, "layers", tuple(model.layers[:2])),
        lambda: model.layers[0].clear(),
    ]:
        change()
        layer = model.layers[index] if index < len(model.layers) else {}
        assert agrees(function, model, layer.get("rate", MISSING))


def test_a_module():
    module, function = types.ModuleType("m"), reading(lambda f: f.local("owner").attr("rate"))

    class Shadowing(types.ModuleType):
        rate = property(lambda self: "property")

    for change in [
        lambda: setattr(module, "rate", 1),
        lambda: vars(module).update(rate=2),
        lambda: delattr(module, "rate"),
        lambda: setattr(module, "__getattr__", lambda name: "lazy"),
        lambda: setattr(module, "rate", 3),
        lambda: setattr(module, "__class__", Shadowing),
        lambda: delattr(Shadowing, "rate"),
        lambda: vars(module).clear(),
    ]:
        change()
        assert agrees(function, module, getattr(module, "rate", MISSING))


@pytest.mark.parametrize("base", [object, types.SimpleNamespace, dict, abc.ABC])
def test_classes_and_instances(base):
    class Meta(type(base)):
        pass

    class Parent(base, metaclass=Meta):
        pass

    class Other(base, metaclass=Meta):
        rate = "other"

    class Child(Parent):
        pass

    class Number(int):
        __slots__ = ()

    def rate(frame):
        return frame.local("owner").attr("rate").attr("__repr__")._apply(lambda method: method())

    instance = Child()
    functions = [(owner, reading(rate)) for owner in (instance, Child, Parent)]
    for change in [
        lambda: setattr(Parent, "rate", 1),
        lambda: setattr(Parent, "rate", Number(2)),
        lambda: setattr(Number, "__get__", lambda *_: "now a descriptor"),
        lambda: setattr(Child, "rate", 3),
        lambda: setattr(instance, "rate", 4),
        lambda: delattr(instance, "rate"),
        lambda: setattr(instance, "rate", 4.5),
        lambda: setattr(instance, "rate", 5.5),
        lambda: setattr(instance, "__dict__", {"rate": 5}) if base is object else None,
        lambda: setattr(Child, "rate", property(lambda self: 6)),
        lambda: delattr(Child, "rate"),
        lambda: vars(instance).clear(),
        lambda: setattr(Child, "__bases__", (Other,)),
        lambda: setattr(Meta, "rate", property(lambda cls: "from the metaclass")),
        lambda: delattr(Meta, "rate"),
        lambda: setattr(instance, "__class__", Parent),
        lambda: delattr(Parent, "rate"),
        lambda: setattr(Parent, "__getattr__", lambda self, name: "lazy"),
    ]:
        change()
        for owner, function in functions:
            expected = repr(owner.rate) if hasattr(owner, "rate") else MISSING
            assert agrees(function, owner, expected)


@pytest.mark.parametrize("seed", range(10))
def test_random_changes_and_reused_addresses(seed):
    run = Run(seed, undisturbed=True)
    changing_names(run)
    assert run.counts["changes"] == 25


def test_a_class_that_changes_so_often_that_it_has_no_version():
    class Settings:
        pass

    function = reading(lambda frame: frame.local("owner").attr("rate"))
    for step in range(1500):
        Settings.rate = step % 3
        assert [function(owner) for owner in (Settings, Settings, Settings())] == [step % 3] * 3
    assert guardjit.cache_info(function).compiles == 3
