"""`python -m guardjit`: a program must not be able to tell that it was not run by `python`."""

import subprocess
import sys
import textwrap

import pytest

WHO_AM_I = """
    import atexit, pickle, sys, traceback
    class Thing: pass
    spec = __spec__ and __spec__.name
    print(__name__, __file__, spec, __package__, sys.argv, sys.path[0])
    print(sys.modules["__main__"].__dict__ is globals())
    print(sorted(globals()), type(__builtins__), type(__loader__).__name__)
    print([frame.name for frame in traceback.extract_stack()])
    def deepest(n):
        try: return deepest(n + 1)
        except RecursionError: return n
    print(deepest(0))
    atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Thing())))))
    sys.exit(3)
"""


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)
    return done.returncode, done.stdout, done.stderr


def write(path, source):
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(source))


@pytest.mark.parametrize("program", [["app/__main__.py"], ["-m", "app"], ["app"]], ids=" ".join)
def test_a_program_keeps_its_name_arguments_and_exit_code(tmp_path, program):
    write(tmp_path / "app" / "__main__.py", WHO_AM_I)
    arguments = [*program, "--report", "--", "-m", "two words"]
    want = python(tmp_path, *arguments)
    assert want[0] == 3 and python(tmp_path, "-m", "guardjit", "run", *arguments) == want


@pytest.mark.parametrize("source", ["def f(): 1 / 0\nf()", "def f(:", "raise SystemExit('bye')"])
def test_a_failure_looks_as_it_does_without_us(tmp_path, source):
    write(tmp_path / "program.py", source)
    assert python(tmp_path, "-m", "guardjit", "run", "program.py") == python(tmp_path, "program.py")


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ([], "required"),
        (["run"], "name a script"),
        (["run", "absent.py"], "there is no file"),
        (["run", "-m", "absent"], "No module named absent"),
        (["run", "--fast", "program.py"], "unrecognized arguments: --fast"),
    ],
)
def test_a_bad_command_line_says_what_is_wrong(tmp_path, arguments, complaint):
    code, _, errors = python(tmp_path, "-m", "guardjit", *arguments)
    assert code != 0 and complaint in errors and "Traceback" not in errors


def test_the_demo_checks_its_results_and_shows_an_invalidation(tmp_path):
    code, printed, errors = python(tmp_path, "-m", "guardjit", "demo")
    assert (code, errors) == (0, "")
    assert printed.count("same bits") == 4 and "invalidations 1" in printed
    plain, compiled = [line.partition(" s ")[2] for line in printed.splitlines() if "disks" in line]
    assert plain == compiled and "the energy changed" in plain
