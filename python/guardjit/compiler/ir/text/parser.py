"""Reads printed graphs back, so that a pass can be tested by a few lines before and after.

A materialisation that only returns its values is read as such. Any other keeps its text but
cannot be run.
"""

import ast
import re
from typing import Any

import numpy as np

from guardjit.compiler.ir import draws, integers, library_routines, ops, routines  # noqa: F401  (they fill the table)
from guardjit.compiler.ir.graph import Block, Exit, Graph, Origin, Value
from guardjit.compiler.ir.materialisation import CONSTANT, Materialisation, Step, flatten
from guardjit.compiler.ir.op import TABLE
from guardjit.compiler.ir.text.printer import describe
from guardjit.compiler.ir.types import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    NOTHING,
    OBJECT,
    Array,
    Number,
    Size,
    Type,
)
from guardjit.compiler.reasons import CATALOGUE

_NAMED_TYPES: dict[str, Type] = {
    "int": INT,
    "float": FLOAT,
    "bool": BOOL,
    "complex": COMPLEX,
    "object": OBJECT,
}
_HEADING = re.compile(r"(block\d+)(?:\((.*)\))?:")
_NODE = re.compile(
    r"(?:(?P<name>%\w+): (?P<type>.+?) = )?(?P<op>[\w.]+) ?(?P<operands>[^|#]*?)"
    r"(?: \| (?P<attrs>.*?))?(?:  # line (?P<line>\d+))?"
)


class _Text(str):
    """Stands for a materialisation that is known only by its description."""

    def __repr__(self) -> str:
        return str(self)


def _number(text: str) -> Any:
    if match := re.fullmatch(r"(\w+)\((.*)\)", text):
        return np.dtype(match[1]).type(_number(match[2]))
    if text in ("True", "False"):
        return text == "True"
    return (
        complex(text) if "j" in text else int(text) if text.lstrip("-").isdigit() else float(text)
    )


def _materialisation(values: list[Value], text: str | None = None) -> Materialisation:
    stand_ins = [Value(ops.PARAMETER, (), OBJECT) for _ in values]
    for tree in (stand_ins[0] if len(values) == 1 else None, tuple(stand_ins)):
        materialisation, taken = flatten(tree)
        if len(taken) == len(values) and text in (None, describe(materialisation)):
            return materialisation
    return Materialisation((Step(CONSTANT, (), _Text(text)),), 0)


class _Parser:
    def __init__(self) -> None:
        self.graph = Graph()
        self._blocks = {"block0": self.graph.blocks[0]}
        self._values: dict[str, Value] = {}
        self._exits: dict[tuple[Value, ...], Exit] = {}
        self._body_indent = 1 << 30

    def read(self, line: str) -> None:
        text, indent = line.strip(), len(line) - len(line.lstrip())
        if heading := _HEADING.fullmatch(text):
            block = self._blocks.setdefault(heading[1], Block())
            if block not in self.graph.blocks:
                self.graph.blocks.append(block)
            for parameter in heading[2].split("; ") if heading[2] else ():
                name, kind = parameter.split(": ")
                block.parameters.append(self._value(name))
                self._value(name).type = self._type(kind)
        elif not (fields := _NODE.fullmatch(text)) or fields["op"] not in TABLE:
            raise ValueError(f"not a heading or a known operation: {text!r}")
        elif indent > self._body_indent:
            self.graph.blocks[-1].nodes[-1].attrs["body"].append(self._node(fields))
        else:
            self.graph.blocks[-1].nodes.append(self._node(fields))
            self._body_indent = indent if fields["op"] == ops.KERNEL.name else 1 << 30

    def _value(self, text: str) -> Value:
        if text not in self._values:
            named = text.startswith("%")
            blank = Value(ops.PARAMETER, (), NOTHING) if named else ops.constant(_number(text))
            self._values[text] = blank
        return self._values[text]

    def _sizes(self, text: str) -> tuple[Size, ...]:
        return tuple(self._value(s) if s[0] == "%" else int(s) for s in text.split(",") if s)

    def _type(self, text: str) -> Type:
        if "[" not in text:
            return _NAMED_TYPES.get(text) or Number(np.dtype(text.removeprefix("np.")))
        name, layout = text[:-1].split("[")
        first, *words = layout.split(" ")
        dtype, shape = np.dtype(name), self._sizes(first)
        given = dict(word.split("=") for word in words if "=" in word)
        strides = self._sizes(given.get("strides", str(dtype.itemsize) * len(shape)))
        order = map(int, given["order"].split(",")) if "order" in given else range(len(shape))
        return Array(dtype, shape, strides, tuple(order), "gaps" not in words, "readonly" in words)

    def _node(self, fields: re.Match[str]) -> Value:
        node = self._value(fields["name"]) if fields["name"] else Value(ops.PARAMETER, (), NOTHING)
        node.op, node.origin = TABLE[fields["op"]], Origin(line=int(fields["line"] or 0))
        node.type = self._type(fields["type"]) if fields["type"] else NOTHING
        operands = [operand for operand in fields["operands"].split(", ") if operand]
        node.args = [self._value(text) for text in operands if not text.startswith("block")]
        if targets := [text for text in operands if text.startswith("block")]:
            node.attrs["targets"] = tuple(self._blocks.setdefault(t, Block()) for t in targets)
        call: Any = ast.parse(f"_({fields['attrs'] or ''})", mode="eval").body
        for keyword in call.keywords:
            self._set(node, keyword.arg, ast.literal_eval(keyword.value))
        if node.op is ops.LEAVE:
            node.attrs.setdefault("materialisation", _materialisation(node.args))
        if node.op is ops.KERNEL:
            node.attrs["body"] = []
        return node

    def _set(self, node: Value, key: str, item: Any) -> None:
        if isinstance(item, list):
            item = [self._value(text) for text in item]
        elif key == "kind":
            item = self._type(item) if isinstance(item, str) else (np.dtype(item[0]), *item[1:])
        elif key in ("materialisation", "reason"):
            item = (
                _materialisation(node.args, item) if key == "materialisation" else CATALOGUE[item]
            )
        if key == "exit":
            node.exit = self._exits.setdefault(tuple(item), Exit(_materialisation(item), item))
        else:
            node.attrs[key] = item


def parse(text: str) -> Graph:
    parser = _Parser()
    for line in filter(str.strip, text.splitlines()):
        parser.read(line)
    return parser.graph
