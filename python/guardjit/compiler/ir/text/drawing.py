"""A planned graph in Graphviz's DOT language: arrays flow down, through boxed kernels.

Temporaries that share storage share a colour. A view is drawn as the array that it looks into,
and scalar code as a dotted line from what it reads to what uses it.
"""

from collections.abc import Iterator, Sequence

from guardjit.compiler.ir import ops
from guardjit.compiler.ir.effects import Heap, Result
from guardjit.compiler.ir.graph import Graph, Value
from guardjit.compiler.ir.text.printer import callee_name

_SLOT_COLOURS = ("#8dd3c7", "#fdb462", "#bebada", "#fb8072", "#80b1d3", "#b3de69", "#fccde5")
_MEASURES = (ops.SIZE, ops.STRIDE)
_SIZE_NAMES = "nmkpqrstuvw"
_DEFAULTS = (
    'graph [fontname="sans-serif", fontsize=10, ranksep=0.25, nodesep=0.3];',
    'node [fontname="sans-serif", fontsize=11, style=filled, height=0.3, margin="0.1,0.04"];',
    'edge [arrowsize=0.6, color="#444444"];',
)
_KERNEL = 'labeljust=l; style="rounded,filled"; color="#5577aa"; fillcolor="#eef3fa";'
_STEP = 'shape=box, style="rounded,filled", fillcolor=white'


def _quoted(*lines: str) -> str:
    """Users' strings can get into labels, and must stay text there."""
    table = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " ", "\r": " "})
    return '"' + "\\n".join(line.translate(table) for line in lines if line) + '"'


def _storage(array: Value, inputs: Sequence[str]) -> tuple[str, str]:
    """Where an array lives, in words and as a colour."""
    if "slot" in array.attrs:
        slot = array.attrs["slot"]
        return f"arena slot {slot}", _SLOT_COLOURS[slot % len(_SLOT_COLOURS)]
    if array.op is ops.EMPTY:
        return ("stack", "#ffffb3") if array.attrs.get("stack") else ("new array", "#e0e0e0")
    if array.op is ops.PARAMETER:
        return "variable", "white"
    source = array.args[0] if array.op is ops.UNBOX else array
    return inputs[source.attrs["index"]] if source.op is ops.INPUT else "from NumPy", "white"


def _name(node: Value) -> str:
    if isinstance(node.op, ops.Call):
        return callee_name(node.attrs["materialisation"])
    return f"{node.attrs['how']}.reduce" if node.op is ops.REDUCE else node.op.name


def _is_step(node: Value) -> bool:
    """Whether a node outside a kernel does more than scalar work or bookkeeping."""
    op = node.op
    return not op.pure and bool(op.boxes_operands or (op.reads | op.writes) & ~Heap.FLOAT_FLAGS)


def _lines(nodes: Sequence[Value]) -> str:
    lines = sorted({n.origin.line for n in nodes if n.origin.file == nodes[-1].origin.file} - {0})
    if len(lines) > 1:
        return f"lines {lines[0]}-{lines[-1]}"
    return f"line {lines[0]}" if lines else ""


class _Drawing:
    def __init__(self, inputs: Sequence[str]) -> None:
        self._inputs = inputs
        self._statements: list[str] = []
        self._ids: dict[Value, str] = {}  # For an array, the box of its latest contents.
        self._unread: set[str] = set()
        self._sizes: dict[Value, str] = {}
        self._feeds: dict[Value, list[Value]] = {}  # What the values that are not drawn come from.
        self._edges: list[tuple[str, str, str]] = []
        self._loose_ends: list[tuple[Value, str]] = []  # A loop may feed them from further on.
        self._alike: dict[tuple[str, ...], str] = {}
        self._count = 0

    def add(self, node: Value) -> None:
        if node.op is ops.KERNEL:
            self._kernel(node.attrs["body"])
        elif node.op is ops.JUMP:
            for value, to in zip(node.args, node.attrs["targets"][0].parameters, strict=True):
                self._pass_on(value, to)
        elif _is_step(node):
            self._step(node)
        elif node.op is ops.UNBOX and node.is_array and node.args[0] in self._ids:
            self._edges.append((self._ids[node.args[0]], self._box(node), ""))
        elif node.op not in _MEASURES and not node.is_array:
            self._feeds.setdefault(node, []).extend(node.args)

    def _declare(self, label: str, style: str) -> str:
        self._count += 1
        self._statements.append(f"n{self._count} [label={label}, {style}];")
        return f"n{self._count}"

    def _size(self, size: int | Value) -> str:
        if isinstance(size, int):
            return str(size)
        lap, letter = divmod(len(self._sizes), len(_SIZE_NAMES))
        return self._sizes.setdefault(size, f"{_SIZE_NAMES[letter]}{lap or ''}")

    def _box(self, array: Value, fresh: bool = False) -> str:
        array = ops.root(array)
        if fresh or array not in self._ids:
            role, colour = _storage(array, self._inputs)
            kind = f"{array.dtype}[{', '.join(map(self._size, array.array.shape))}]"
            label = _quoted(kind, role + (", updated" if array in self._ids else ""))
            self._ids[array] = self._declare(label, f'shape=box, fillcolor="{colour}"')
            if fresh or array.op is ops.EMPTY:
                self._unread.add(self._ids[array])
        return self._ids[array]

    def _read(self, value: Value, reader: str) -> None:
        if value.is_array:
            self._unread.discard(box := self._box(value))
            self._edges.append((box, reader, ""))
        else:
            self._loose_ends.append((value, reader))

    def _write(self, writer: str, array: Value) -> None:
        """Contents that have been read keep their box, so that every arrow points down."""
        before = self._box(array)
        after = self._box(array, fresh=before not in self._unread)
        self._edges.append((writer, after, ""))
        if after != before:
            self._edges.append((before, after, '[color="#bbbbbb"]'))

    def _pass_on(self, value: Value, parameter: Value) -> None:
        if not parameter.is_array:
            self._feeds.setdefault(parameter, []).append(value)
            return
        style = "[style=dashed, constraint=false]" if parameter in self._ids else "[style=dashed]"
        self._edges.append((self._box(value), self._box(parameter), style))

    def _kernel(self, body: Sequence[Value]) -> None:
        members = [node for node in body if node.op is not ops.WRITE]
        writes = [node for node in body if node.op is ops.WRITE]
        copies = [node for node in writes if node.args[1] not in members]
        self._statements.append(f"subgraph cluster_{self._count} {{")
        self._statements.append(f"label={_quoted('kernel', _lines(body))}; {_KERNEL}")
        for node in members + copies:
            self._ids[node] = self._declare(
                _quoted("copy" if node in copies else _name(node)), _STEP
            )
        self._statements.append("}")
        for node in members + copies:
            for value in node.args[1:] if node in copies else node.args:
                self._read(value, self._ids[node])
        for node in writes:
            self._write(self._ids[node if node in copies else node.args[1]], node.args[0])

    def _step(self, node: Value) -> None:
        sources, target = list(node.args), None
        if node.op.has_target:
            target = sources.pop(0)
        elif node.is_array and node.op.result is Result.BUFFERED:
            target = sources.pop()
        label = _quoted(_name(node), _lines([node]))
        if node.op in (ops.LOAD, ops.STORE):  # One for each line and array is enough.
            key = label, self._box(node.args[0])
            step = self._alike[key] = self._alike.get(key) or self._declare(label, _STEP)
        else:
            step = self._declare(label, _STEP)
        for value in sources:
            self._read(value, step)
        if target is not None:
            self._write(step, target)
        self._ids[node] = step

    def _drawn_sources(self, value: Value) -> Iterator[str]:
        pending, seen = [value], {value}
        while pending:
            found = pending.pop()
            if found in self._ids:
                yield self._ids[found]
                continue
            fresh = [each for each in self._feeds.get(found, ()) if each not in seen]
            seen.update(fresh)
            pending += fresh

    def text(self) -> str:
        scalars = [
            (source, reader, "[style=dotted]")
            for value, reader in self._loose_ends
            for source in self._drawn_sources(value)
        ]
        edges = [f"{a} -> {b} {how};" for a, b, how in dict.fromkeys(self._edges + scalars)]
        return "\n".join(["digraph plan {", *_DEFAULTS, *self._statements, *edges, "}", ""])


def draw(graph: Graph, inputs: Sequence[str]) -> str:
    """`inputs` names the arguments of the graph."""
    drawing = _Drawing(inputs)
    for block in graph.blocks:
        for node in block.nodes:
            drawing.add(node)
    return drawing.text()
