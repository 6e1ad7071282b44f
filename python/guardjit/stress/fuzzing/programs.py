"""Writes random programs, trying each statement on examples so that most of them make sense."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from random import Random
from typing import Any

import numpy as np

from guardjit.compiler.llvm import target
from guardjit.stress.fuzzing import containers, inputs, intruders, phrases
from guardjit.stress.fuzzing.holes import LARGEST_ARRAY, Holes
from guardjit.stress.fuzzing.statements import Program, Statement

SIZES = [0, 1, 2, 3, 4, 5, 7, 8, 9, 13, 17, 33]
_LONG_SIZES = [130, 520, 1100, 2100]  # Past the blocks of sums and of NumPy's inner loops.
_ATTEMPTS = 12
# A float constant, a true division, or a function that may make a float of an integer.
_FLOATING = re.compile(r"\d\.\d|\de\d|(?<!/)/(?!/)|= np\.\w+\(")

# How often each sort of statement comes.
THEMES: dict[str, dict[str, float]] = {
    "arrays": {"elementwise": 8, "view": 2, "whole": 3, "scalar": 1, "write": 1},
    "updates": {"elementwise": 4, "view": 4, "whole": 1, "scalar": 1, "write": 5, "if": 0.5},
    "scalars": {"scalar": 8, "write": 2, "rebind": 3, "if": 2, "loop": 3, "leave": 1},
    "loops": {"elementwise": 4, "view": 3, "whole": 2, "scalar": 2, "write": 3, "rebind": 3}
    | {"if": 1, "loop": 3, "leave": 0.5},
}
THEMES["breaks"] = THEMES["loops"] | {"break": 1.5, "guard": 1}
THEMES["long"] = THEMES["arrays"] | {"library": 1, "write": 2}
THEMES["library"] = THEMES["loops"] | {"library": 6, "effect": 3, "loop": 1.5, "break": 0.3}
THEMES["elements"] = {"element": 6, "read": 2, "rebind": 1, "if": 0.5, "loop": 1.5}
THEMES["stencils"] = {"shift": 4, "window": 4, "elementwise": 2, "rebind": 1, "loop": 1, "fill": 3}
THEMES["sweeps"] = {"sweep": 3, "shift": 1}
THEMES["callbacks"] = THEMES["library"] | {"tick": 5, "effect": 5, "guard": 0.5}
THEMES["signals"] = THEMES["library"] | {"tick": 12, "loop": 4}
THEMES["recursion"] = THEMES["loops"] | {"scalar": 4, "loop": 1, "recursion": 6, "guard": 0.3}
THEMES["generators"] = THEMES["loops"] | {"scalar": 4, "loop": 1, "generator": 6, "guard": 0.3}
THEMES["containers"] = {}  # These have a grammar of their own.
# The shapes for themes in which all arrays are alike.
_ALIKE = dict.fromkeys(["elements", "stencils"], ("(n,)", "(n, n)")) | {"sweeps": ("(n, n)",)}
_COMMANDS = {
    "write": phrases.WRITES,
    "break": phrases.BREAKS,
    "effect": phrases.EFFECTS,
    "tick": [intruders.TICK],
    "element": phrases.ELEMENTS,
    "shift": phrases.SHIFTS,
    "fill": ["{W} = {latest}", "{W} {sum}= {latest}"],
}
_EXPRESSIONS = {
    "library": phrases.LIBRARY,
    "read": phrases.READS,
    "window": phrases.WINDOWS,
    "elementwise": phrases.ELEMENTWISE,
    "view": phrases.VIEWS,
    "whole": phrases.WHOLE,
    "scalar": phrases.SCALAR,
}


def _is_unsigned(value: object) -> bool:
    return np.asarray(value).dtype.kind == "u"


class _Author:
    """Keeps an example value for each variable that is in scope."""

    def __init__(
        self,
        random: Random,
        weights: dict[str, float],
        namespace: dict[str, Any],
        arguments: dict[str, Any],
        budget: int,
    ) -> None:
        self.random, self.weights, self.budget = random, weights, budget
        self.values = namespace | arguments
        self.scope = [name for name in arguments if name.startswith("a")]
        self.counters: list[str] = []
        self.loops = self.count = 0
        self.in_function = False

    def names(self, test: Callable[[Any], object]) -> list[str]:
        return [name for name in self.scope if test(self.values[name])]

    def pick(self, test: Callable[[Any], object]) -> str:
        """Recent variables are likelier, which makes chains."""
        names = self.names(test)
        return self.random.choice(names[-3:] if self.random.random() < 0.5 else names)

    def fresh(self, stem: str) -> str:
        self.count += 1
        return f"{stem}{self.count}"

    def fill(self, templates: list[str]) -> str:
        template = self.random.choice(templates)
        return template.format_map(Holes(self, template))

    def block(self, length: int, depth: int) -> list[Statement]:
        outer, statements = list(self.scope), list[Statement]()
        while self.budget > 0 and len(statements) < length:
            self.budget -= 1
            statements += self._statement(depth)
        if depth:
            self.scope = outer
        return statements

    def _statement(self, depth: int) -> list[Statement]:
        for _ in range(_ATTEMPTS):
            (sort,) = self.random.choices(list(self.weights), list(self.weights.values()))
            if "element" in self.weights and not depth and self.random.random() < 0.7:
                sort = "loop"
            state = list(self.scope), list(self.counters), self.loops
            try:
                if sort in _EXPRESSIONS:
                    return self._assign(self.fill(_EXPRESSIONS[sort]))
                if sort in _COMMANDS:
                    return self._command(self.fill(_COMMANDS[sort]))
                if depth < 3 or sort not in ("if", "loop", "guard", "recursion", "generator"):
                    return list(getattr(self, f"_{sort}")(depth + 1))
            except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError, Warning):
                self.scope, self.counters, self.loops = state
        return []

    def _run(self, line: str) -> list[Statement]:
        exec(line, self.values)
        return [Statement(line)]

    def _may_cast_to_unsigned(self, line: str, writes: bool) -> bool:
        """NumPy's result for a float that is out of range depends on the length of the array."""
        words = set(re.findall(r"\w+", line))
        named = [self.values[name] for name in self.scope if name in words]
        if "np.uint" not in line and not (writes and any(map(_is_unsigned, named))):
            return False
        return bool(_FLOATING.search(line)) or np.result_type(0, *named).kind in "fc"

    def _command(self, line: str) -> list[Statement]:
        if self._may_cast_to_unsigned(line, writes=True):
            raise ValueError("NumPy itself varies")
        return self._run(line)

    def _assign(self, expression: str) -> list[Statement]:
        if self._may_cast_to_unsigned(expression, writes=False):
            raise ValueError("NumPy itself varies")
        name = self.fresh("v")
        statements = self._run(f"{name} = {expression}")
        value = self.values[name]
        if np.size(value) > LARGEST_ARRAY or np.asarray(value).dtype.char in "eO":
            raise ValueError("not worth keeping")
        self.scope.append(name)
        return statements

    def _rebind(self, depth: int) -> list[Statement]:
        source = self.pick(lambda value: True)
        like = self.values[source]
        strict = self.random.random() < 0.8 or bool(self.names(_is_unsigned))

        def fits(value: Any) -> bool:
            same_type = type(value) is type(like) and np.result_type(value) == np.result_type(like)
            return np.shape(value) == np.shape(like) and (same_type or not strict)

        others = [name for name in self.names(fits) if name != source and name[0] in "av"]
        target = self.random.choice(others)
        if type(like) is int:  # Keep Python's integers from growing without bound.
            forms = ["{0} = {1} % 1000003", "{0} = {0} * 31 + {1} % 7", "{0} += 1"]
        else:
            forms = ["{0} = {1}", "{0} = {1}", "{0} = {0} + {1}", "{0}, {1} = {1}, {0}"]
        return self._run(self.random.choice(forms).format(target, source))

    def _condition(self) -> str:
        condition = self.fill(phrases.CONDITIONS)
        bool(eval(condition, self.values))
        return condition

    def _if(self, depth: int) -> list[Statement]:
        arms = [Statement(f"if {self._condition()}:", self.block(self.random.randint(1, 3), depth))]
        if self.random.random() < 0.5:
            arms.append(Statement("else:", self.block(self.random.randint(1, 3), depth)))
        return arms

    def _leave(self, depth: int) -> list[Statement]:
        ways = [f"return {self.pick(lambda value: True)}", *["break", "continue"] * self.loops]
        if not self.loops and self.random.random() < 0.7:
            raise ValueError("most of the program should run")
        return [Statement(f"if {self._condition()}:", [Statement(self.random.choice(ways))])]

    def _guard(self, depth: int) -> list[Statement]:
        body = self.block(self.random.randint(1, 3), depth)
        if self.random.random() < 0.5:
            return [
                Statement(
                    f"with np.errstate(all={self.random.choice(['ignore', 'raise'])!r}):", body
                )
            ]
        handler = Statement("except (ArithmeticError, IndexError):", self.block(1, depth))
        return [Statement("try:", body), handler]

    def _loop(self, depth: int) -> list[Statement]:
        if self.loops > 1:
            raise ValueError("deep nests are slow in plain Python")
        counter, item, luck = self.fresh("i"), self.fresh("e"), self.random.random()
        outer, before, first = list(self.scope), list[Statement](), list[Statement]()
        if luck < 0.15 and "element" not in self.weights:
            before, first = self._run(f"{counter} = 0"), self._run(f"{counter} += 1")
            first[0].line += "  # keep"
            header = f"while {counter} < {self.fill(['len({A}) - 1', '4'])}:"
        else:
            names, templates = counter, phrases.RANGES
            if "element" in self.weights:
                templates = phrases.INTERIORS
            elif luck < 0.35:
                names, templates = (
                    f"{counter}, {item}",
                    ["enumerate({A})", "zip(range(9), {A}[::-1])"],
                )
                self.scope.append(item)
            header = f"for {names} in {self.fill(templates)}:"
            self.values.pop(counter, None)
            exec(f"{header}\n    if {counter} > 0: break", self.values)
            self.values[counter]
        self.counters.append(counter)
        self.loops += 1
        body = self.block(self.random.randint(1, 2 if "element" in self.weights else 7), depth)
        self.scope, self.loops = outer, self.loops - 1
        self.counters.pop()
        return [*before, Statement(header, first + body)]

    def _sweep(self, depth: int) -> list[Statement]:
        counter = self.fresh("i")
        self.values[counter] = 1
        self.counters.append(counter)
        lines = [self.fill(phrases.SWEEPS) for _ in range(self.random.randint(1, 3))]
        self.counters.pop()
        body = [statement for line in lines for statement in self._command(line)]
        self.budget -= len(body)
        return [Statement(f"for {counter} in {self.fill(phrases.INTERIORS)}:", body)]

    @contextmanager
    def _function(self) -> Iterator[list[str]]:
        """Write the body of a function, whose parameters are named as its first arguments are."""
        if self.in_function or self.loops > 1:
            raise ValueError("deep nests are slow in plain Python")
        chosen = [self.pick(lambda value: True) for _ in range(3)] + [self.pick(np.ndim)]
        parameters = list(dict.fromkeys(chosen))
        outer = self.scope, self.counters, self.loops, {p: self.values[p] for p in parameters}
        self.scope, self.counters, self.loops, self.in_function = list(parameters), [], 0, True
        try:
            yield parameters
        finally:
            self.scope, self.counters, self.loops, arguments = outer
            self.values |= arguments
            self.in_function = False

    def _like(self, name: str) -> str:
        """A variable of the same shape, which may be the same one."""
        shape = np.shape(self.values[name])
        return self.pick(lambda value: np.shape(value) == shape and not _is_unsigned(value))

    def _recursion(self, depth: int) -> list[Statement]:
        name, result = self.fresh("f"), self.fresh("v")
        with self._function() as parameters:
            body = self.block(self.random.randint(0, 3), 0)
            for _ in range(self.random.randint(1, 2)):
                call = f"{name}(levels - 1, {', '.join(map(self._like, parameters))})"
                body.append(Statement("if levels > 0:", [Statement(f"{parameters[0]} = {call}")]))
                body += self.block(self.random.randint(0, 2), 0)
            returned = self._like(parameters[0])
            self.values[result] = self.values[returned]
        listed = ", ".join(parameters)
        self.scope.append(result)
        return [
            Statement(f"def {name}(levels, {listed}):", [*body, Statement(f"return {returned}")]),
            Statement(f"{result} = {name}({self.fill(['len({A}) % 4', '3'])}, {listed})"),
        ]

    def _generator(self, depth: int) -> list[Statement]:
        name, item = self.fresh("g"), self.fresh("e")
        with self._function() as parameters:
            body = self.block(self.random.randint(0, 2), 0)
            yielded = self.pick(lambda value: True)
            body += self._loop(depth)
            for block in self.random.sample([body[-1].body, body], self.random.randint(1, 2)):
                later_clauses = ("elif", "else", "except")
                between = [n for n, s in enumerate(block) if not s.line.startswith(later_clauses)]
                place = self.random.choice([len(block), *between * (block is not body)])
                block.insert(place, Statement(f"yield {yielded}  # keep"))
            self.values[item] = self.values[yielded]
        listed, outer = ", ".join(parameters), list(self.scope)
        self.scope.append(item)
        self.loops += 1
        loop = Statement(f"for {item} in {name}({listed}):", self.block(3, depth))
        self.scope, self.loops = outer, self.loops - 1
        return [Statement(f"def {name}({listed}):", body), loop]


def _draw_arguments(random: Random, theme: str) -> dict[str, str]:
    arguments: dict[str, str] = {}
    arrays: list[str] = []
    draw = partial(inputs.draw_argument, random)
    if theme in _ALIKE:
        dtype, shape = random.choice(inputs.COMMON), random.choice(_ALIKE[theme])
        draw = partial(inputs.draw_alike, random, dtype, shape)
    for place in range(random.randint(2, 5)):
        source = draw(arrays)
        arguments[f"a{place}"] = source.replace("(n, n)", "(m, n)") if theme == "long" else source
        arrays += [f"a{place}"] * source.startswith("array")
    if "library" in THEMES[theme]:
        arguments |= {"box": "Box()", "notes": "[0.5]"}
    return arguments | ({"tally": "Tally()"} if theme in intruders.INTRUDERS else {})


def write_program(random: Random, theme: str, length: int) -> Program:
    if theme == "containers":
        return containers.write_program(random, length)
    arguments = _draw_arguments(random, theme)
    sizes = {"long": _LONG_SIZES, "elements": [17, 40, 50], "stencils": [5, 12, 35, 70]}
    sizes["sweeps"] = [20, 37, 70]
    n, m = random.choice(sizes.get(theme, SIZES[3:])), random.choice(SIZES[3:])
    calls: list[tuple[Any, ...]] = [(n, m, 0, False), (n, m, 1, True)]
    calls += [(*random.choices(SIZES, k=2), seed, seed == 3) for seed in (2, 3)]
    options = {"dynamic": random.choice([None, None, True, False])}
    errors = random.choice(["warn"] * 5 + ["ignore", "ignore", "raise"])
    program = Program(arguments, [], [], calls, options, "call" if theme == "callbacks" else errors)
    program.intruder = theme if theme in intruders.INTRUDERS else ""

    namespace: dict[str, Any] = {}
    exec(program.source(), namespace)
    examples = dict(zip(arguments, namespace["build"](*calls[0]), strict=True))
    author = _Author(random, THEMES[theme], namespace, examples, 2 * length)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        program.body = author.block(length, 0)
    program.results = [name for name in author.scope[:-1] if random.random() < 0.3]
    program.results.append(author.scope[-1])
    widths = list(target.runnable())
    program.vector_bits = random.choice([*widths, widths[-1]])
    program.cache_bytes = random.choice([256, 4096, program.cache_bytes])
    return program
