"""What `import guardjit` exports and loads, and what a type checker sees of it."""

import textwrap

import pytest

import guardjit
from oracle import run_script


def test_every_exported_name_exists_and_is_documented():
    assert [name for name in dir(guardjit) if not name.startswith("_")] == guardjit.__all__
    assert all(getattr(guardjit, name).__doc__ for name in guardjit.__all__)


def test_importing_and_specializing_load_no_compiler(tmp_path):
    program = """
        import sys, guardjit
        guardjit.specialize(lambda frame: int)(lambda: None)()
        heavy = "guardjit.compiler.driver", "guardjit.compiler.ir", "llvmlite", "bytecode", "pdb"
        heavy += ("guardjit.compiler.tiering.sampling",)
        print([name for name in heavy if name in sys.modules])
    """
    assert run_script(tmp_path, program).stdout == "[]\n"


def test_a_type_checker_sees_the_decorated_signature(tmp_path):
    mypy = pytest.importorskip("mypy.api")
    program = """
        import guardjit
        @guardjit.compile
        def bare(x: int) -> str: return ""
        @guardjit.compile(fastmath=True)
        def with_options(x: int) -> str: return ""
        @guardjit.specialize(lambda frame: None)
        def specialized(x: int) -> str: return ""
        reveal_type((bare(1), with_options(1), specialized(1)))
        bare("wrong")
    """
    flags = ["--config-file=", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    shown = mypy.run([*flags, "-c", textwrap.dedent(program)])[0].replace("builtins.", "")
    assert "tuple[str, str, str]" in shown and "Found 1 error" in shown
