"""numexpr, where every assignment and the result translate mechanically to its expressions.

Operands are names and slices. Counted loops stay in Python. Anything else is a refusal.
"""

import ast
import inspect

import numexpr

from benchmarks.harness.contenders.rebinding import rebound
from benchmarks.harness.contenders.with_numpy import Contender
from benchmarks.workload import Function

_SAME_NAME = "abs sqrt exp expm1 log log1p log10 sin cos tan arcsin arccos arctan arctan2"
_SAME_NAME += " sinh cosh tanh where floor ceil hypot minimum maximum conj real imag"
FUNCTIONS = {f"np.{name}": name for name in _SAME_NAME.split()}
OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare)


def _refusal(node: ast.AST) -> NotImplementedError:
    return NotImplementedError(f"no numexpr form for `{ast.unparse(node).splitlines()[0]}`")


def _is_operand(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return any(isinstance(part, ast.Slice) for part in ast.walk(node.slice))
    return isinstance(node, ast.Name | ast.Attribute)


class _Formula(ast.NodeTransformer):
    """Rewrites an expression in numexpr's language, collecting its operands."""

    def __init__(self) -> None:
        self.operands: dict[str, str] = {}  # from source text to variable

    def visit(self, node: ast.AST) -> ast.AST:
        if _is_operand(node):
            return ast.Name(self.operands.setdefault(ast.unparse(node), f"v{len(self.operands)}"))
        if isinstance(node, ast.Call) and not node.keywords:
            if name := FUNCTIONS.get(ast.unparse(node.func)):
                return ast.Call(ast.Name(name), [self.visit(arg) for arg in node.args], [])
        if isinstance(node, ast.Constant | ast.operator | ast.unaryop | ast.cmpop):
            return node
        if isinstance(node, OPERATIONS):
            return self.generic_visit(node)
        raise _refusal(node)


def _expression(node: ast.expr) -> ast.expr:
    if _is_operand(node) or isinstance(node, ast.Constant):
        return node
    if isinstance(node, ast.Tuple):
        node.elts = [_expression(item) for item in node.elts]
        return node
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "np.sum":
        node.args[0] = _expression(node.args[0])  # NumPy's sum is the quicker of the two
        return node
    if any(isinstance(part, ast.MatMult) for part in ast.walk(node)):
        raise _refusal(node)
    formula = _Formula()
    text = ast.unparse(formula.visit(node))
    operands = ", ".join(f"{name!r}: {source}" for source, name in formula.operands.items())
    return ast.parse(f"numexpr.evaluate({text!r}, {{{operands}}})", mode="eval").body


def _translate(body: list[ast.stmt]) -> None:
    for statement in body:
        if isinstance(statement, ast.For) and ast.unparse(statement.iter).startswith("range("):
            _translate(statement.body)
        elif isinstance(statement, ast.Assign | ast.AugAssign | ast.Return) and statement.value:
            statement.value = _expression(statement.value)
        else:
            raise _refusal(statement)


def _translated(function: Function) -> Function:
    definition = ast.parse(inspect.getsource(function)).body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.decorator_list = []
    _translate(definition.body)
    exec(ast.unparse(definition), function.__globals__)
    translated: Function = function.__globals__[definition.name]
    return translated


class Numexpr(Contender):
    def compile(self, function: Function) -> Function:
        return rebound(function, _translated, {"numexpr": numexpr})


CONTENDER = Numexpr
