"""Graphs as text, in the form that the parser reads."""

from typing import Any

import numpy as np

from guardjit.compiler.ir import materialisation as materialisations
from guardjit.compiler.ir.graph import Block, Graph, Value
from guardjit.compiler.ir.materialisation import Materialisation
from guardjit.compiler.ir.types import NOTHING, Array, Number, Opaque, Size, Type

_SHOWN_ELSEWHERE = ("targets", "body")


def describe(materialisation: Materialisation) -> str:
    """The steps as text, with `$0` for its first value. Calls made for effect come first."""
    texts: list[str] = []
    unused: dict[int, None] = {}
    for index, step in enumerate(materialisation.steps):
        texts.append(_describe_step(step, texts)[:200])
        unused[index] = None
        if step.kind != materialisations.VALUE:
            unused = {i: None for i in unused if i not in step.operands}
    unused.pop(materialisation.result, None)
    return "; ".join(texts[index] for index in [*unused, materialisation.result])


def callee_name(call: Materialisation) -> str:
    return describe(call).partition("(")[0][:40]


def _describe_step(step: materialisations.Step, texts: list[str]) -> str:
    if step.kind == materialisations.VALUE:
        return f"${step.operands[0]}"
    if step.kind == materialisations.CONSTANT:
        name: str = getattr(step.constant, "__name__", None) or repr(step.constant)
        return name
    items = [texts[operand] for operand in step.operands]
    if step.kind == materialisations.CALL:
        split = len(items) - len(step.constant)
        named = [f"{k}={v}" for k, v in zip(step.constant, items[split:], strict=True)]
        return f"{items[0]}({', '.join(items[1:split] + named)})"
    if step.kind == materialisations.DICT:
        return "{" + ", ".join(map("{}: {}".format, items[::2], items[1::2])) + "}"
    forms = {
        materialisations.TUPLE: "({},)",
        materialisations.LIST: "[{}]",
        materialisations.EXCEPTION: "thrown",
    }
    return forms[step.kind].format(", ".join(items))


class Printer:
    """Names the values and blocks of one graph in the order in which they appear."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._blocks = {block: f"block{index}" for index, block in enumerate(graph.blocks)}
        self._names: dict[Value, str] = {}

    def text(self) -> str:
        lines = []
        for block in self._graph.blocks:
            lines.append(self.heading(block))
            for node in block.nodes:
                lines.append("  " + self.node(node))
                lines += ["    " + self.node(member) for member in node.attrs.get("body", ())]
        return "\n".join(lines)

    def heading(self, block: Block) -> str:
        parameters = "; ".join(f"{self.name(p)}: {self.type(p.type)}" for p in block.parameters)
        return self._blocks[block] + (f"({parameters}):" if parameters else ":")

    def name(self, value: Size) -> str:
        if not isinstance(value, Value):
            return str(value)
        if isinstance(number := value.constant, np.generic):
            return f"{number.dtype.name}({number.item()!r})"
        if number is not None:
            return repr(number)
        return self._names.setdefault(value, f"%{len(self._names)}")

    def type(self, kind: Type) -> str:
        if isinstance(kind, Opaque):
            return kind.name
        if isinstance(kind, Number):
            return kind.box.__name__ if kind.python else f"np.{kind.dtype.name}"
        return f"{kind.dtype.name}[{self._layout(kind)}]"

    def _layout(self, kind: Array) -> str:
        words = [",".join(map(self.name, kind.shape))]
        if not (kind.dense and kind.ndim < 2):
            words.append("strides=" + ",".join(map(self.name, kind.strides)))
        if kind.order != tuple(range(kind.ndim)):
            words.append("order=" + ",".join(map(str, kind.order)))
        return " ".join(words + ["gaps"] * (not kind.dense) + ["readonly"] * kind.readonly)

    def node(self, node: Value) -> str:
        operands = [self.name(arg) for arg in node.args]
        operands += [self._blocks[target] for target in node.attrs.get("targets", ())]
        text = f"{node.op.name} {', '.join(operands)}".rstrip()
        if node.type != NOTHING:
            text = f"{self.name(node)}: {self.type(node.type)} = {text}"
        shown = [item for item in node.attrs.items() if item[0] not in _SHOWN_ELSEWHERE]
        if node.exit:
            shown.append(("exit", node.exit.values))
        if shown:
            text += " | " + ", ".join(
                f"{key}={self._attribute(key, item)!r}" for key, item in shown
            )
        return text + (f"  # line {node.origin.line}" if node.origin.line else "")

    def _attribute(self, key: str, item: Any) -> object:
        if isinstance(item, list):
            return [self.name(value) for value in item]
        if key == "kind":
            return self.type(item) if isinstance(item, Number) else (item[0].name, *item[1:])
        return (
            describe(item) if key == "materialisation" else item.name if key == "reason" else item
        )


def show(graph: Graph) -> str:
    callees = [f"function{n}:\n{show(callee)}" for n, callee in enumerate(graph.functions)]
    return "\n\n".join([Printer(graph).text(), *callees])
