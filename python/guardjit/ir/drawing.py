"""A planned graph in Graphviz's DOT language: arrays flow down, through boxed kernels.

Temporaries that share storage share a colour. Scalar bookkeeping is left out.
"""

from guardjit.ir import ops
from guardjit.ir.graph import Graph, Value
from guardjit.ir.printer import Printer, describe
from guardjit.ir.routines import Routine

_SLOT_COLOURS = ("#8dd3c7", "#fdb462", "#bebada", "#fb8072", "#80b1d3", "#b3de69", "#fccde5")
_STEPS = (ops.CALL, ops.LEAVE, ops.LOAD, ops.STORE, ops.DOT, ops.MATMUL)


def _quoted(*lines: str) -> str:
    """Users' strings can get into labels, and must stay text there."""
    table = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " ", "\r": " "})
    return '"' + "\\n".join(line.translate(table) for line in lines if line) + '"'


def _storage(array: Value) -> tuple[str, str]:
    if "slot" in array.attrs:
        slot = array.attrs["slot"]
        return f"arena slot {slot}", _SLOT_COLOURS[slot % len(_SLOT_COLOURS)]
    return ("stack", "#ffffb3") if array.attrs.get("stack") else ("new array", "#e0e0e0")


class _Drawing:
    def __init__(self, graph: Graph) -> None:
        self._printer = Printer(graph)
        self._printer.text()  # Numbers the values as the text of this stage does.
        self._ids: dict[Value, str] = {}
        self.lines: list[str] = []
        self.edges: list[tuple[Value, Value, str]] = []

    def add(self, node: Value) -> None:
        if node.op is ops.KERNEL:
            self.lines.append(f"subgraph cluster_{len(self.lines)} {{")
            self.lines.append('label="kernel"; labeljust=l; style="rounded,filled";')
            self.lines.append('color="#5577aa"; fillcolor="#eef3fa";')
            for member in node.attrs["body"]:
                self._operation(member)
            self.lines.append("}")
        elif node.op is ops.JUMP:
            pairs = zip(node.args, node.attrs["targets"][0].parameters, strict=True)
            self.edges += [(arg, to, "[style=dashed, constraint=false]") for arg, to in pairs]
        elif node.op in _STEPS or isinstance(node.op, Routine):
            self._operation(node)
        elif node.is_array:
            self._array(node)

    def _declare(self, node: Value, label: str, style: str) -> None:
        self._ids[node] = f"n{len(self._ids)}"
        self.lines.append(f"{self._ids[node]} [label={label}, {style}];")

    def _array(self, array: Value) -> None:
        role, colour = _storage(array) if array.op is ops.EMPTY else (array.op.name, "white")
        if array.op is ops.UNBOX:
            role = "input" if array.args[0].op is ops.INPUT else "result"
        kind = self._printer.type(array.type).split(" ")[0].rstrip("]") + "]"
        label = _quoted(f"{self._printer.name(array)} {kind}", role)
        self._declare(array, label, f'shape=box, fillcolor="{colour}"')
        self.edges += [(arg, array, "") for arg in array.args]

    def _operation(self, node: Value) -> None:
        sources, results = list(node.args), []
        if node.op is ops.WRITE or (ops.is_effect(node) and node.op is not ops.CALL):
            results.append(sources.pop(0))
        elif node.is_array and (node.op is ops.MATMUL or isinstance(node.op, Routine)):
            results.append(sources.pop())
        if node.op is ops.WRITE and node.attrs.get("private"):
            self.edges.append((sources[0], results[0], ""))
            return
        name = node.attrs["how"] + ".reduce" if node.op is ops.REDUCE else node.op.name
        if node.op is ops.CALL:
            name = describe(node.attrs["recipe"])[:40]
        label = _quoted(name, f"line {node.origin.line}" if node.origin.line else "")
        self._declare(node, label, 'shape=ellipse, fillcolor="white"')
        self.edges += [(source, node, "") for source in sources]
        self.edges += [(node, result, "") for result in results]

    def text(self) -> str:
        ids = self._ids
        edges = [
            f"{ids[a]} -> {ids[b]} {how};" for a, b, how in self.edges if a in ids and b in ids
        ]
        defaults = 'fontname="sans-serif"; node [fontname="sans-serif", fontsize=11, style=filled];'
        return "\n".join(["digraph plan {", defaults, *self.lines, *edges, "}", ""])


def draw(graph: Graph) -> str:
    drawing = _Drawing(graph)
    for block in graph.blocks:
        for node in block.parameters + block.nodes:
            drawing.add(node)
    return drawing.text()
