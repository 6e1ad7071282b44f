"""Imports and includes point one way, and only two folders know a CPython version."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python" / "guardjit"

# Each part may use those that stand before it in a line in which it appears.
BASE = "_cache errors settings reasons"
PYTHON_LAYERS = [
    f"{BASE} guards cache pickling wrapper decorators scopes",
    f"{BASE} _runtime llvm ir numeric",
    f"{BASE} _runtime llvm ir passes codegen backend",
    f"{BASE} bytecode",
]
PYTHON_TOPS = {
    "capture": f"{BASE} guards bytecode ir numeric",
    "compiler": f"{BASE} guards bytecode ir capture backend",
    "debug": f"{BASE} _runtime guards cache ir codegen",
    "commands": f"{BASE} cache debug decorators scopes",
    "__main__": "commands",
    "__init__": "errors guards cache debug decorators scopes",
}
CPP_USES = {
    "ownership": "",
    "cpython": "ownership",
    "guards": "ownership cpython",
    "cache": "ownership cpython guards resume",
    "resume": "ownership cpython cache",
    "runtime": "ownership",
}


def allowed(part):
    lines = [line.split() for line in PYTHON_LAYERS if part in line.split()]
    below = [name for line in lines for name in line[: line.index(part)]]
    return {part, *below, *PYTHON_TOPS.get(part, "").split()}


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [prefix + alias.name for alias in node.names]
            yield from (name.split(".")[1] for name in names if name.startswith("guardjit."))


def test_python_imports_point_one_way():
    wrong = [
        (str(file.relative_to(PACKAGE)), used)
        for file in PACKAGE.rglob("*.py")
        for used in set(imported(file))
        if used not in allowed(file.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    ]
    assert wrong == []


@pytest.mark.parametrize("part", sorted(folder.name for folder in (ROOT / "cpp").iterdir()))
def test_includes_point_one_way(part):
    text = "".join(file.read_text() for file in (ROOT / "cpp" / part).iterdir())
    assert set(re.findall(r'#include "(\w+)/', text)) <= {part, *CPP_USES[part].split()}


@pytest.mark.parametrize(
    ("pattern", "owners"),
    [
        (r"sys\.version_info|PY_VERSION_HEX|PY_MINOR_VERSION", {"bytecode", "cpython"}),
        (r"Py_X?(INC|DEC)REF\(", {"ownership", "cpython"}),
    ],
)
def test_knowledge_stays_in_its_folders(pattern, owners):
    sources = [*PACKAGE.rglob("*.py"), *(ROOT / "cpp").glob("*/*")]
    assert {file.parent.name for file in sources if re.search(pattern, file.read_text())} <= owners
