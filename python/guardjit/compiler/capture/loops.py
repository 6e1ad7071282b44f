"""Loop headers: whether to unroll, and what a rolled loop carries from one trip to the next.

A header is first built on a guess of what varies. If a later trip shows that more does, that is
a hint for another attempt. If a trip changes a type, it goes to another version of the header.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.bytecode import Loop, Opcode
from guardjit.compiler.capture import loop_guesses, widening
from guardjit.compiler.capture.deopt import exits
from guardjit.compiler.capture.objects import iteration, references
from guardjit.compiler.capture.objects.containers.sequence_iterators import SequenceIterator
from guardjit.compiler.capture.state import flattening, merging, saved_work, stores, tagged_unions
from guardjit.compiler.capture.state.flattening import Dead, Layout
from guardjit.compiler.capture.state.machine import Machine
from guardjit.compiler.capture.state.paths import Space, State, SymbolicFrame
from guardjit.compiler.capture.state.symbols import Location, Ref, Symbol
from guardjit.compiler.ir.building import joins
from guardjit.compiler.ir.graph import Block, Value
from guardjit.compiler.ir.types import Number
from guardjit.compiler.reasons import Decline

_FEW_TRIPS = 4  # A range this short is unrolled if its body is small.
_SMALL_BODY = 60
_LARGE_LOOP = 200  # Instructions captured, past which a change of type does not copy a loop.
_FEW_INSTRUCTIONS = 100  # So many are unrolled to keep a container virtual.
_CALL_WEIGHT = 20  # The instructions that a call is taken to inline.
_MOST_TRIPS = 64  # Nothing longer is unrolled, whatever would be gained.


class Version:
    """One block that stands for the header, with the state that holds in it."""

    def __init__(self, layout: Layout, block: Block) -> None:
        self.layout = layout
        self.block = block
        self.parameters: dict[int, joins.Parameter] = {}  # By the number of the leaf.
        self.obstacle: Location | None = None  # What makes its exits use the fallback snapshot.
        self.stores = layout.state.stores
        self.fallback = layout.state.fallback

    def array_kinds(self) -> Hashable:
        values = [parameter.value for parameter in self.parameters.values()]
        return tuple([joins.kind_of(value) for value in values if value.is_array])


class RolledLoop:
    """A rolled loop, from the paths that enter it together."""

    def __init__(
        self, loop: Loop, location: Location, dominator: Block, dead: Dead, trips: int | None
    ) -> None:
        self.loop = loop
        self.location = location
        self.dominator = dominator
        self.dead = dead
        self.trips = trips  # If they are few and known.
        self.short = trips is not None  # It could be unrolled instead.
        self.versions: list[Version] = []
        self.closed = False
        self.entries = 0  # The first so many versions are those in which the loop is entered.
        self.has_trips = False  # Some path has jumped back.
        self.repeats_entry = False  # It has done so to one of those versions.
        self.is_outgrown = False  # The next attempt will tag more, so no version is worth adding.
        self.began_at = 0  # The count of instructions captured.

    def is_peeled(self) -> bool:
        """Whether the first trip always changes a type."""
        return 0 < self.entries < len(self.versions) and not self.repeats_entry

    def is_cheap_to_unroll(self, m: Machine) -> bool:
        return _is_cheap_to_unroll(m, self.loop, self.trips)


def copies_to_come(m: Machine) -> int:
    """How many times larger the next attempt is likely to be than this one.

    A loop that is outgrown has yet to get the versions of those in it. Tags will do away with the
    versions for numbers, but not with those for arrays.
    """
    if not any(rolled.is_outgrown for rolled in m.rolled_loops):
        return 1
    copied = [
        len(rolled.versions)
        for rolled in m.rolled_loops
        if len({version.array_kinds() for version in rolled.versions}) > 1
    ]
    return max(copied, default=1)


def _is_cheap_to_unroll(m: Machine, loop: Loop, trips: int | None) -> bool:
    return trips is not None and (trips * len(loop.body) <= _FEW_INSTRUCTIONS or _meets_arrays(m))


def _rolled_loop_at(state: State) -> RolledLoop | None:
    frame = state.frames[-1]
    rolled: RolledLoop | None = frame.loops[-1] if frame.loops else None
    return rolled if rolled is not None and rolled.loop.header == frame.index else None


def begin(m: Machine, states: list[State]) -> None:
    """Decide for the states that enter a loop whether it is rolled."""
    entering: dict[Hashable, tuple[int | None, list[State]]] = {}
    for state in states:
        m.state, m.builder.block = state, state.block
        if _rolled_loop_at(state) is None:
            rolled_trips = _roll_sequences(m)
            trips = rolled_trips or _trips(m)
            if rolled_trips or not _unrolls(m, trips):
                frames = tuple([(id(frame.program), frame.loops) for frame in state.frames])
                trips = trips if trips is not None and trips <= _MOST_TRIPS else None
                loop = m.frame.program.loops[m.frame.index]
                widening.before_loop(m, builds=not _is_cheap_to_unroll(m, loop, trips))
                entering.setdefault((frames, trips is None), (trips, []))[1].append(state)
    for trips, group in entering.values():
        frame, depth = group[0].frames[-1], len(group[0].frames) - 1
        loop = frame.program.loops[frame.index]
        dead = flattening.common([flattening.strip(m.hints, state) for state in group])
        dead = {k: v for k, v in dead.items() if k[0] != depth or k[1] not in loop.assigned}
        dominator = m.builder.common_dominator([state.block for state in group])
        # While a generator is suspended, the frames outside it assign their locals.
        rolled = RolledLoop(loop, group[0].location, dominator, {} if frame.hidden else dead, trips)
        rolled.began_at = m.hints.steps
        m.rolled_loops.append(rolled)
        if rolled.location not in m.hints.carried:
            m.hints.carried[rolled.location] = loop_guesses.numeric_fields_assigned(frame, loop)
        for state in group:
            state.frames[-1].loops += (rolled,)
            state.closing = False
        if len(group) > 1 and not any(each.hidden for each in group[0].frames):
            _vary_among(m, rolled, group)


def _vary_among(m: Machine, rolled: RolledLoop, group: list[State]) -> None:
    """A trip from one of these may end in another's version, so what differs must be passed."""
    varying = m.hints.varying.setdefault(rolled.location, {})
    seen: dict[Hashable, Symbol] = {}
    for layout in map(Layout, group):
        for path, leaf in zip(layout.paths, layout.leaves, strict=True):
            if (
                type(leaf) is Value
                and not leaf.is_array
                and seen.setdefault(path, leaf) is not leaf
            ):
                varying.setdefault(path, set())


def _roll_sequences(m: Machine) -> int | None:
    frame = m.frame
    if frame.instruction.op is not Opcode.FOR_ITER or m.hints.unrolled.get(m.state.location):
        return None
    if frame.hidden or _meets_arrays(m):
        return None
    body = [frame.program.instructions[i].op for i in frame.program.loops[frame.index].body]
    return widening.roll_sequences(m, len(body) + _CALL_WEIGHT * body.count(Opcode.CALL))


def _meets_arrays(m: Machine) -> bool:
    """Work on arrays gains most from unrolling, since it can then fuse."""
    return m.saved_work.total(saved_work.ARRAY_OPERATION) > 0 or any(
        item.is_array if type(item) is Value else type(m.peek(item)) is np.ndarray
        for frame in m.state.frames
        for item in frame.locals.values()
    )


def _trips(m: Machine) -> int | None:
    if m.frame.instruction.op is not Opcode.FOR_ITER:
        return None
    return iteration.remaining(m, m.frame.stack[-1])


def _unrolls(m: Machine, trips: int | None) -> bool:
    frame = m.frame
    if frame.instruction.op is Opcode.FOR_ITER and not iteration.can_roll(m, frame.stack[-1]):
        return True
    if trips is None or trips > _MOST_TRIPS:
        return False
    hinted = m.hints.unrolled.get(m.state.location)
    if hinted is not None or trips <= 1:
        return bool(hinted) or trips <= 1
    body = frame.program.loops[frame.index].body
    nested = any(header in body for header in frame.program.loops if header != frame.index)
    return trips <= _FEW_TRIPS and len(body) <= _SMALL_BODY and not nested


def arrive(m: Machine) -> State | None:
    """Bring the machine's state to the header. Gives the state to go on with, if there is one."""
    state = m.state
    rolled = _rolled_loop_at(state)
    if rolled is None:
        return state
    if state.closing and not rolled.has_trips:
        rolled.has_trips, rolled.entries = True, len(rolled.versions)
    flattening.strip(m.hints, state)
    for place in m.hints.carried.get(rolled.location, ()):
        stores.provide(m, state, place)
    tagged_unions.tag(m, state, m.hints.tagged.get(rolled.location, {}))
    if rolled.versions and _carries_more(m, rolled):
        _tags_more(m, rolled)
        _foresee_sizes(m, rolled)
        return None
    for version in rolled.versions:
        stores.reorder(state, version.stores)
        layout = Layout(state)
        wanted = _misfits(m, version, layout)
        if wanted is None:
            continue
        rolled.repeats_entry |= version in rolled.versions[: rolled.entries]
        if wanted:
            _vary(m, rolled, wanted)
        else:
            _close(m, rolled, version, layout)
        return None
    if rolled.versions and (_tags_more(m, rolled) or rolled.is_outgrown):
        _foresee_sizes(m, rolled)
        return None
    return _open(m, rolled, Layout(state))


def _vary(m: Machine, rolled: RolledLoop, wanted: dict[Hashable, set[int]]) -> None:
    """Have more vary in the next attempt. An array that is resized comes so to the outer loops."""
    for loop in _enclosing(m):
        varying = m.hints.varying.setdefault(loop.location, {})
        for path, places in wanted.items():
            if loop is rolled or (places and path in varying):
                varying.setdefault(path, set()).update(places)
    if any(wanted.values()):
        _free_trips(m)
    m.invalidated = True


def _foresee_sizes(m: Machine, rolled: RolledLoop) -> None:
    """For a trip that fits no version: note the arrays that it resizes, to save an attempt."""
    first, now = Layout(_first_state(m, rolled)), Layout(m.state)
    before, wanted = dict(zip(first.paths, first.leaves, strict=True)), {}
    for path, leaf in zip(now.paths, now.leaves, strict=True):
        if _is_made_array(m, leaf) and path in before and merging.compatible(m, before[path], leaf):
            held, given = (m.builder.constant(m.resolve(each)) for each in (before[path], leaf))
            if places := merging.differences(m, held, given, dominates=m.state.closing):
                wanted[path] = places
                m.inputs.free_sizes(held, places)
    _vary(m, rolled, wanted)


def _first_state(m: Machine, rolled: RolledLoop) -> State:
    """The state in which the loop was entered, with all the places that it now carries."""
    state = rolled.versions[0].layout.state.copy()
    for place in m.hints.carried.get(rolled.location, ()):
        stores.provide(m, state, place)
    return state


def _free_trips(m: Machine) -> None:
    """A loop that resizes its arrays gains nothing from a fixed count of the rows that it takes."""
    if m.frame.instruction.op is Opcode.FOR_ITER:
        for _, iterator in iteration.beneath(m, m.frame.stack[-1]):
            if type(iterator) is SequenceIterator and type(m.peek(iterator.sequence)) is np.ndarray:
                m.inputs.free_sizes(m.resolve(iterator.sequence), [0])


def _is_large(m: Machine, rolled: RolledLoop) -> bool:
    return m.state.closing and m.hints.steps - rolled.began_at > _LARGE_LOOP


def _enclosing(m: Machine) -> list[RolledLoop]:
    return [rolled for frame in m.state.frames for rolled in frame.loops]


def _tags_more(m: Machine, rolled: RolledLoop) -> bool:
    """Add a hint for the numbers that change type, unless another version would cost little."""
    if len(rolled.versions) < tagged_unions.FEW_VERSIONS and not _is_large(m, rolled):
        return False
    later = [version.layout.state.copy() for version in rolled.versions[1:]]
    types = tagged_unions.mixed(m, [m.state, _first_state(m, rolled), *later])
    if not tagged_unions.widen(m.hints.tagged.setdefault(rolled.location, {}), types):
        return False
    for outer in _enclosing(m):
        tagged_unions.widen(m.hints.tagged.setdefault(outer.location, {}), types)
        outer.is_outgrown = True
    m.invalidated = True
    return True


def _carries_more(m: Machine, rolled: RolledLoop) -> bool:
    """Add a hint for the stores that the body has made, which the header must carry."""
    carried, known = m.hints.carried.setdefault(rolled.location, []), rolled.versions[0].stores
    added = [place for place in m.state.stores if place not in known and place not in carried]
    if not added or not m.state.closing:
        return False
    replaced = [place for place in added if _is_made_array(m, m.state.stores[place])]
    for outer in _enclosing(m):  # This loop is one of them.
        places = m.hints.carried.setdefault(outer.location, [])
        places += [place for place in added if place not in places]
        for place in replaced:
            m.hints.varying.setdefault(outer.location, {}).setdefault(place, set())
    m.invalidated = True
    return True


def _is_made_array(m: Machine, item: object) -> bool:
    """An input may be stored back where it was, as by `+=`, and then it does not vary."""
    return type(item) is Value and item.is_array and m.inputs.origin(item) is None


def _misfits(m: Machine, version: Version, layout: Layout) -> dict[Hashable, set[int]] | None:
    """What more would have to vary for the header to take a state, or None if nothing would do."""
    if version.layout.structure != layout.structure:
        return None
    wanted: dict[Hashable, set[int]] = {}
    inside = m.builder.common_dominator([version.block, m.builder.block]) is version.block
    for number, (mine, theirs) in enumerate(zip(version.layout.leaves, layout.leaves, strict=True)):
        parameter = version.parameters.get(number)
        if parameter is None and merging.identical(mine, theirs):
            continue
        if not merging.compatible(m, mine, theirs):
            return None
        held = parameter.value if parameter else m.builder.constant(m.resolve(mine))
        given = m.builder.constant(m.resolve(theirs))
        places = merging.differences(m, held, given, inside) - set(
            parameter.varying if parameter else ()
        )
        if places or (parameter is None and held is not given):
            wanted[layout.paths[number]] = places
            # An input that is replaced by one of another size is likely to come back so.
            m.inputs.free_sizes(m.resolve(mine), places)
    return wanted


def _jump(m: Machine, version: Version, layout: Layout) -> None:
    arguments = []
    for number, parameter in version.parameters.items():
        arguments += parameter.arguments(m.builder.constant(m.resolve(layout.leaves[number])))
    m.builder.jump(version.block, arguments)


def _close(m: Machine, rolled: RolledLoop, version: Version, layout: Layout) -> None:
    # A loop may be long, and other code must see its stores as it goes.
    hides_stores = bool(m.state.uncommitted) and not m.inputs.sizes.fullgraph
    if version.obstacle is not None and (hides_stores or m.state.fallback is not version.fallback):
        exits.break_earlier(m, version.obstacle, reasons.GENERATOR_ESCAPES)
    _jump(m, version, layout)
    if not rolled.closed:
        rolled.closed = True
        m.saved_work.loops += 1


def _open(m: Machine, rolled: RolledLoop, layout: Layout) -> State:
    if m.state.closing and rolled.versions:
        merging.move_lists_to_heap(m, [rolled.versions[0].layout, layout])
    if len(rolled.versions) >= merging.MOST_VERSIONS:
        m.prefer_unrolling()
        raise Decline(reasons.TOO_MANY_VERSIONS)
    version = Version(layout, m.builder.new_block(rolled.dominator))
    hinted = m.hints.varying.get(rolled.location, {})
    guessed = dict(_guesses(m, rolled.loop, layout))
    guessed |= dict.fromkeys(tagged_unions.parts(layout.state, guessed), False)
    leaves = list(layout.leaves)
    for number, (path, leaf) in enumerate(zip(layout.paths, layout.leaves, strict=True)):
        if path in hinted or path in guessed:
            value = merging.as_value(m, leaf)
            if value is not None and (path in hinted or guessed[path] or not value.is_array):
                extents = 2 * value.array.ndim if value.is_array else 0
                places = [place for place in hinted.get(path, ()) if place < extents]
                parameter = joins.Parameter(m.builder, version.block, value, places)
                version.parameters[number], leaves[number] = parameter, parameter.value
    _jump(m, version, layout)
    rolled.versions.append(version)
    m.state = state = layout.rebuild(leaves)
    flattening.restore(state, rolled.dead)
    state.block = version.block
    m.builder.enter(version.block)
    version.obstacle = exits.poll(m)
    state.snapshot = m.builder.state
    return state


def _guesses(m: Machine, loop: Loop, layout: Layout) -> Iterator[tuple[Hashable, bool]]:
    """The paths that probably vary, each with whether it does so even if it holds an array."""
    frame, depth = m.frame, len(m.state.frames) - 1
    rebound = _rebound(frame, loop)
    for name in loop.assigned:
        for path in _leaves(m, frame.locals.get(name), (depth, name)):
            yield path, name in rebound
    for path, leaf in zip(layout.paths, layout.leaves, strict=True):
        if _is_real(leaf) and _variable_of(path, depth) in rebound:
            yield path, False
    body = [frame.program.instructions[index] for index in loop.body]
    for name in [step.arg for step in body if step.op is Opcode.STORE_CELL]:
        if type(cell := frame.locals.get(name)) is Ref and cell in layout.homes:
            yield (contents := (layout.homes[cell], 0)), name in rebound
            yield (contents, 0), False  # The address, if it holds a heap object.
    for place in m.hints.carried.get(m.state.location, ()):
        yield place, False
    fields = {each.arg for each in body if each.op is Opcode.STORE_ATTR}
    for place in m.state.stores:
        if place.space is Space.ATTRIBUTE and place.key in fields:
            yield place, False
    if frame.instruction.op is Opcode.FOR_ITER:
        for ref, part in iteration.positions(m, frame.stack[-1]):
            yield (path := (layout.homes[ref], part)), False
            if type(field := flattening.children_of(m.state.heap[ref])[part]) is tuple:
                yield from (((path, place), False) for place in range(len(field)))


def _is_real(leaf: Symbol) -> bool:
    is_number = type(leaf) is Value and isinstance(leaf.type, Number)
    return type(leaf) is float or (is_number and leaf.dtype.kind == "f")  # type: ignore[union-attr]


def _variable_of(path: Hashable, depth: int) -> Hashable:
    """The local of a frame under which a leaf lies, such as in a field of an instance."""
    while type(path) is tuple and type(path[0]) is tuple:
        path = path[0]
    return path[1] if type(path) is tuple and path[0] == depth else None


def _leaves(m: Machine, item: Symbol, path: Hashable) -> Iterator[Hashable]:
    """The paths of what a variable holds, also within tuples."""
    if type(item) is tuple:
        for place, part in enumerate(item):
            yield from _leaves(m, part, (path, place))
    else:
        yield (path, 0) if references.heap_object(m, item) else path


def _rebound(frame: SymbolicFrame, loop: Loop) -> set[str]:
    """The locals that are assigned other than by `+=` and the like, which keep an array."""
    instructions, names = frame.program.instructions, set()
    for index in loop.body:
        if instructions[index].op in (Opcode.STORE_LOCAL, Opcode.STORE_CELL):
            before = instructions[index - 1]
            if before.op is not Opcode.BINARY or not before.arg.__name__.startswith("i"):
                names.add(instructions[index].arg)
    return names
