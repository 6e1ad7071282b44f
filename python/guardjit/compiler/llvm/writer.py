"""Writes LLVM IR as text, which is several times quicker than building it as objects."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from guardjit.compiler.llvm import target


class Module:
    """Function definitions and the declarations that they need."""

    def __init__(self, fastmath: bool = False) -> None:
        self.fastmath = fastmath
        self.target = target.current()
        self._declarations: dict[str, str] = {}
        self._definitions: dict[tuple[str, str, str], str] = {}

    def declare(self, result: str, name: str, parameters: Sequence[str]) -> None:
        if name not in self._declarations:
            self._declarations[name] = f"declare {result} @{name}({', '.join(parameters)})"

    def table(self, name: str, numbers: Sequence[float]) -> str:
        """The address of constant doubles. One name always stands for the same numbers."""
        if name not in self._declarations:
            items = ", ".join([f"double {number:.17e}" for number in numbers])
            array = f"[{len(numbers)} x double] [{items}]"
            self._declarations[name] = f"@{name} = private constant {array}, align 64"
        return f"@{name}"

    def define(self, stem: str, result: str, parameters: str, body: "Writer") -> str:
        """Add a function and return its name. Equal functions are emitted once."""
        key = (result, parameters, body.text())
        return self._definitions.setdefault(key, f"{stem}{len(self._definitions)}")

    def define_as(self, name: str, result: str, parameters: str, body: "Writer") -> None:
        """Add a function under a name that calls have been given already."""
        self._definitions["internal " + result, parameters, f"; {name}\n{body.text()}"] = name

    def text(self) -> str:
        definitions = [
            f"define {result} @{name}({parameters}) #0 {{\n{body}\n}}"
            for (result, parameters, body), name in self._definitions.items()
        ]
        attributes = f"attributes #0 = {{ nounwind strictfp {self.target.attributes}}}"
        unlikely = '!0 = !{!"branch_weights", i32 1, i32 100000}'
        return "\n".join([*definitions, *self._declarations.values(), attributes, unlikely, ""])


class Phi:
    """A phi node whose incoming edges are added as they are written."""

    def __init__(self, name: str, kind: str) -> None:
        self.name = name
        self._kind = kind
        self._edges: list[str] = []

    def add(self, value: str, label: str) -> None:
        self._edges.append(f"[{value}, %{label}]")

    def __str__(self) -> str:
        return f"  {self.name} = phi {self._kind} {', '.join(self._edges)}"


class Writer:
    """The body of one function. `label` names the block being written."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.label = "entry"
        self._allocas: list[str] = []
        self._lines: list[str | Phi] = []
        self._count = 0
        self._masks_from_calls: set[str] = set()

    def text(self) -> str:
        return "\n".join(["entry:", *self._allocas, *map(str, self._lines)])

    def fresh(self, stem: str = "b") -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def do(self, instruction: str) -> None:
        """Append an instruction that has no result."""
        self._lines.append("  " + instruction)

    def let(self, instruction: str) -> str:
        """Append an instruction and return the name of its result."""
        self._count += 1
        name = f"%v{self._count}"
        self._lines.append(f"  {name} = {instruction}")
        return name

    def call(self, result: str, name: str, *arguments: tuple[str, str]) -> str:
        """Call an intrinsic or a C function, declaring it. Arguments are (type, value) pairs."""
        self.module.declare(result, name, [kind for kind, _ in arguments])
        return self.call_pointer(result, f"@{name}", *arguments)

    def call_pointer(self, result: str, callee: str, *arguments: tuple[str, str]) -> str:
        listed = ", ".join([f"{kind} {self._argument(kind, value)}" for kind, value in arguments])
        if result == "void":
            self.do(f"call void {callee}({listed}) strictfp")
            return ""
        name = self.let(f"call {result} {callee}({listed}) strictfp")
        if result.endswith("x i1>"):
            self._masks_from_calls.add(name)
        return name

    def _argument(self, kind: str, value: str) -> str:
        """With mask registers, LLVM's level 0 aborts on a mask that goes from call to call."""
        return self.let(f"freeze {kind} {value}") if value in self._masks_from_calls else value

    def stack(self, size: int, name: str = "") -> str:
        """A pointer to `size` bytes in the function's frame. A `name` may already be in use."""
        name = name or "%" + self.fresh("s")
        self._allocas.append(f"  {name} = alloca [{size} x i8], align {64 if size > 255 else 8}")
        return name

    def offset(self, pointer: str, distance: str | int) -> str:
        if distance in (0, "0"):
            return pointer
        return self.let(f"getelementptr i8, ptr {pointer}, i64 {distance}")

    def phi(self, kind: str) -> Phi:
        node = Phi("%" + self.fresh("v"), kind)
        self._lines.append(node)
        return node

    def start(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self.label = label

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: str, then: str, otherwise: str, rare: bool = False) -> None:
        weights = ", !prof !0" if rare else ""
        self.do(f"br i1 {condition}, label %{then}, label %{otherwise}{weights}")

    @contextmanager
    def when(self, condition: str, rare: bool = False) -> Iterator[None]:
        """Run the enclosed instructions only if `condition` holds."""
        then, after = self.fresh(), self.fresh()
        self.branch(condition, then, after, rare)
        self.start(then)
        yield
        self.jump(after)
        self.start(after)

    def choose(
        self,
        condition: str,
        kinds: Sequence[str],
        then: Callable[[], Sequence[str]],
        otherwise: Callable[[], Sequence[str]],
        rare: bool = False,
    ) -> list[str]:
        """Branch, and merge the values that the two arms give. `rare` describes the first arm."""
        first, second, after = self.fresh(), self.fresh(), self.fresh()
        self.branch(condition, first, second, rare)
        edges = []
        for label, arm in ((first, then), (second, otherwise)):
            self.start(label)
            edges.append((arm(), self.label))
            self.jump(after)
        self.start(after)
        merged = [self.phi(kind) for kind in kinds]
        for values, label in edges:
            for node, value in zip(merged, values, strict=True):
                node.add(value, label)
        return [node.name for node in merged]
