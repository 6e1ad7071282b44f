"""Guards read an instance's attributes exactly, and never make its `__dict__`."""

import dataclasses
import gc

import numpy as np
import pytest

import guardjit
from guardjit.compiler.capture_frame import CaptureFrame


def has_dict(instance):
    return any(type(held) is dict for held in gc.get_referents(instance))


def particle_class(*bases):
    class Particle(*bases):
        drag = 0.5

        def __init__(self):
            self.x, self.v = 0.0, 1.0

        def step(self):
            self.x += self.v * self.drag

    return Particle


def frame_of(*arguments):
    return CaptureFrame.of(lambda first, second: None, *arguments)


def test_compiling_and_running_leave_instances_as_python_would():
    def drift(first, second, x):
        first.step()
        second.step()
        return x * first.x + second.x

    def outcome(function):
        kind = particle_class()
        particles = [kind(), kind()]
        results = [function(*particles, np.ones(3)).tolist() for _ in range(3)]
        return results, [has_dict(particle) for particle in particles]

    compiled = guardjit.compile(drift, fullgraph=True)
    assert outcome(compiled) == outcome(drift)
    assert guardjit.cache_info(compiled).hits == 2


def test_an_outside_compilers_guards_leave_instances_alone():
    @dataclasses.dataclass
    class Options:
        size: int = 3

    def compiler(frame):
        source = frame.local("options")
        source.guard_key(lambda options: options)
        size = source.attr("size").guard_value()
        return lambda options: size

    function, options = guardjit.specialize(compiler)(lambda options: None), Options()
    assert [function(options), function(options)] == [3, 3]
    assert has_dict(options) == has_dict(Options())


@pytest.mark.parametrize("base", [object, dict, tuple, int, Exception])
@pytest.mark.parametrize(
    "prepare",
    [
        lambda instance: None,
        vars,
        lambda instance: setattr(instance, "__dict__", {"x": 0.0}),
        lambda instance: [setattr(instance, f"field{n}", n) for n in range(40)],
    ],
)
def test_shadowing_is_seen_however_attributes_are_stored(base, prepare):
    kind = particle_class(base)
    instance = kind()
    prepare(instance)
    had_dict, frame = has_dict(instance), frame_of(instance, None)
    source = frame.local("first")
    assert (source.own_attr("x").guard_value(), source.own_attr("drag").guard_exists()) == (
        0,
        False,
    )
    assert frame.passes(instance, None) and has_dict(instance) == had_dict

    instance.drag = 2.0
    assert not frame.passes(instance, None)
    assert frame_of(instance, None).local("first").own_attr("drag").peek() == 2.0
    del instance.drag
    assert frame.passes(instance, None)
    del instance.x
    assert not frame.passes(instance, None)


def test_a_shared_dict_is_seen():
    kind = particle_class()
    first, second = kind(), kind()
    frame = frame_of(first, second)
    storages = [frame.local(name).attribute_storage() for name in ("first", "second")]
    assert not frame.guard_same(*storages)
    assert has_dict(first) == has_dict(kind())
    assert not frame.passes(first, first)
    vars(first)
    assert frame.passes(first, second)
    second.__dict__ = first.__dict__
    assert not frame.passes(first, second)
