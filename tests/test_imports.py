"""Imports and includes point one way, and only two folders know a CPython version."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python" / "guardjit"

# For each package, lines of its parts. A part may use those that stand before it in a line in which
# it appears.
LAYERS = {
    "": [
        "_cache _runtime errors settings guards cache compiler pickling wrapper decorators"
        " whole_program notebooks scopes"
        " debug commands __main__",
        "_cache errors guards cache decorators scopes debug __init__",
        "_cache _runtime guards compiler stress",
    ],
    "stress": ["footprint foreign_hook loop_swapping sabotage fuzzing scenarios rounds command"],
    "compiler": [
        "options reasons work capture_frame tiering client",
        "work capture tiering driver",
        "headroom work llvm client",
        "collector work",
        "reasons ir elementwise lowering",
        "llvm elementwise",
        "on_demand elementwise lowering capture",
        "reasons ir elementwise analysis passes codegen backend",
        "llvm codegen backend",
        "options reasons capture_frame bytecode ir lowering capture tiering",
        "options reasons capture_frame ir elementwise analysis capture backend tiering driver",
    ],
    "compiler.capture": [
        "state deopt objects opcodes library loop_guesses widening empty_loops loops"
        " callees interpreter attempts __init__"
    ],
    "compiler.capture.objects": [
        "index protocol classes constants nans references boxing heap_calls calls methods"
        " descriptors instances iteration exceptions enums"
        " containers numeric iterators callables namespaces __init__"
    ],
    "compiler.lowering": [
        "scalars core indexing reductions random functions index dispatch __init__"
    ],
    "compiler.tiering": [
        "parameters costs clock budget signatures states osr screening cost_model outline forecast"
        " waiting continuations feedback fallbacks provisional admission promotion policy sampling"
    ],
    "compiler.tiering.sampling": ["user_code spots hook_control selection"],
    "compiler.passes": ["properties scalar loops fusion memory"],
}
CPP_USES = {
    "ownership": "",
    "cpython": "ownership",
    "guards": "ownership cpython",
    "cache": "ownership cpython guards",
    "resume": "ownership cpython guards cache",
    "random": "ownership cpython",
    "sampling": "ownership cpython cache resume",
    "arrays": "ownership cpython",
    "heap": "ownership cpython arrays",
    "runtime": "ownership cpython arrays heap random",
}


def may_use(user, used):
    """Each is a path of names. What counts is the package in which they part."""
    for depth, (mine, theirs) in enumerate(zip(user, used, strict=False)):
        if mine != theirs:
            lines = [line.split() for line in LAYERS.get(".".join(user[:depth]), ())]
            return not lines or any(
                mine in line and theirs in line[: line.index(mine)] for line in lines
            )
    return True


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [prefix + alias.name for alias in node.names]
            yield from (name.split(".")[1:] for name in names if name.startswith("guardjit."))


def test_python_imports_point_one_way():
    wrong = [
        (str(file.relative_to(PACKAGE)), ".".join(used))
        for file in PACKAGE.rglob("*.py")
        for used in imported(file)
        if not may_use(file.relative_to(PACKAGE).with_suffix("").parts, used)
    ]
    assert wrong == []


@pytest.mark.parametrize("part", sorted(folder.name for folder in (ROOT / "cpp").iterdir()))
def test_includes_point_one_way(part):
    text = "".join(file.read_text() for file in (ROOT / "cpp" / part).rglob("*.*"))
    assert set(re.findall(r'#include "(\w+)/', text)) <= {part, *CPP_USES[part].split()}


@pytest.mark.parametrize(
    ("pattern", "owners"),
    [
        (r"sys\.version_info|PY_VERSION_HEX|PY_MINOR_VERSION", {"bytecode", "cpython"}),
        (r"Py_X?(INC|DEC)REF\(", {"ownership", "cpython"}),
    ],
)
def test_knowledge_stays_in_its_folders(pattern, owners):
    sources = [*PACKAGE.rglob("*.py"), *(ROOT / "cpp").rglob("*.*")]
    knowing = [file for file in sources if re.search(pattern, file.read_text())]
    assert [file for file in knowing if owners.isdisjoint(file.relative_to(ROOT).parts)] == []
