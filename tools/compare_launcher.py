"""The process that compare.py times: compare_launcher.py WAY NOTES_FILE HOT SCRIPT [ARGUMENT...]

It imports little, since its own start is counted against the way that it runs.
"""

import ast
import atexit
import builtins
import importlib
import json
import os
import runpy
import sys
import time
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

DECORATOR = "__compare_decorator__"
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.AST]]:
    """Every function and class within `node`, with its qualified name."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, DEFINITIONS):
            yield prefix + child.name, child
            separator = "." if isinstance(child, ast.ClassDef) else ".<locals>."
            yield from definitions(child, prefix + child.name + separator)
        elif not isinstance(child, ast.expr):
            yield from definitions(child, prefix)


class HotFunctions:
    """Adds a decorator to chosen definitions as their modules are loaded."""

    def __init__(self, names: list[str], decorator: Callable) -> None:
        self.names = {name if ":" in name else f"__main__:{name}" for name in names}
        self.undefined = set(self.names)
        self.decorator = decorator

    def install(self) -> None:
        modules = {name.partition(":")[0] for name in self.names} - {"__main__"}
        cached_code = SourceFileLoader.get_code

        # Cached bytecode is neither read nor written for a module that gets the decorator.
        def get_code(loader: SourceFileLoader, module: str) -> CodeType | None:
            if module not in modules:
                return cached_code(loader, module)
            return compile(self.parse(module, loader.path), loader.path, "exec")

        SourceFileLoader.get_code = get_code
        setattr(builtins, DECORATOR, self.decorator_for)

    def decorator_for(self, name: str) -> Callable:
        self.undefined.discard(name)
        return self.decorator

    def parse(self, module: str, path: str) -> ast.Module:
        with open(path, "rb") as file:
            tree = ast.parse(file.read(), path)
        for qualname, node in definitions(tree):
            name = f"{module}:{qualname}"
            if name in self.names and not isinstance(node, ast.ClassDef):
                call = ast.Call(ast.Name(DECORATOR, ast.Load()), [ast.Constant(name)], [])
                # Innermost, so that it goes beneath `staticmethod` and `property`.
                node.decorator_list.append(ast.fix_missing_locations(ast.copy_location(call, node)))
        return tree


def without_definitions(tree: ast.Module) -> ast.Module:
    """The script for a second run, which keeps the functions and classes of the first.

    New ones would fail the guards on them. A name that is defined twice is defined again.
    """
    names = [node.name for node in tree.body if isinstance(node, DEFINITIONS)]
    body = [
        node
        for node in tree.body
        if not isinstance(node, DEFINITIONS) or names.count(node.name) > 1
    ]
    return ast.Module(body, [])


def run_script(hot: HotFunctions, twice: bool, notes: dict) -> None:
    arguments, folder, path = sys.argv.copy(), os.getcwd(), os.path.abspath(sys.argv[0])
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=path, __builtins__=builtins)
    hot.install()
    tree = hot.parse("__main__", path)
    try:
        exec(compile(tree, path, "exec"), vars(main))
    except SystemExit:
        if not twice:
            raise
    if twice:
        again = compile(without_definitions(tree), path, "exec")
        sys.argv = arguments
        os.chdir(folder)
        sys.stdout.flush()
        offset, wall, cpu = os.lseek(1, 0, os.SEEK_CUR), time.perf_counter(), time.process_time()
        try:
            exec(again, vars(main))
        finally:
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            notes["second_run"] = {"offset": offset, "wall": wall, "cpu": cpu}


def compile_seconds() -> float | None:
    """The processor time of all compiling, if this version of guardjit records it."""
    work = sys.modules.get("guardjit.compiler.work")
    return work.Compiling.seconds if hasattr(work, "Compiling") else None


def raised_by_numba(error: Exception) -> bool:
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    return trace.tb_frame.f_globals.get("__name__", "").partition(".")[0] == "numba"


def decorator_of(way: str) -> Callable:
    if way == "numba":
        return importlib.import_module("numba").njit
    if way == "plain-warm":
        return lambda function: function
    return importlib.import_module("guardjit").compile


def main() -> None:
    way, notes_file, hot_names, *sys.argv = sys.argv[1:]
    notes, process = {}, os.getpid()

    @atexit.register
    def write_notes() -> None:
        if os.getpid() == process:  # The script may have forked.
            if way in ("decorated", "warm", "run"):
                notes["compile_seconds"] = compile_seconds()
            with open(notes_file, "w") as file:
                json.dump(notes, file)

    if way == "run":
        sys.argv[:0] = ["guardjit", "run"]
        runpy.run_module("guardjit", run_name="__main__")
        return
    hot = HotFunctions(hot_names.split(), decorator_of(way))
    try:
        run_script(hot, way.endswith("warm"), notes)
    except Exception as error:
        if way == "numba" and raised_by_numba(error):
            notes["refusal"] = type(error).__name__
        raise
    finally:
        notes["undefined"] = sorted(hot.undefined)


if __name__ == "__main__":
    main()
