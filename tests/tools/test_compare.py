"""The command that compares a script decorates what it is told to, and reports truthfully."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "tools"
sys.path.insert(0, str(TOOLS))

from compare import Process, judge  # noqa: E402

LIBRARY = """
print("imported")

class Series:
    @staticmethod
    def total(n):
        return sum([i * i for i in range(n)])
"""
SCRIPT = """
import sys
from library import Series

def double(x):
    return x + x

print(double(Series.total(int(sys.argv[1]))))
"""


@pytest.fixture
def compare(tmp_path):
    def run(script, *options):
        (tmp_path / "library.py").write_text(LIBRARY)
        (tmp_path / "script.py").write_text(script)
        record = tmp_path / "record.json"
        command = [sys.executable, TOOLS / "compare.py", "--json", record, *options]
        done = subprocess.run(
            [*command, tmp_path / "script.py", "10"], capture_output=True, text=True
        )
        return done, json.loads(record.read_text())["ways"] if record.exists() else None

    return run


def test_each_way_gives_the_plain_output(compare):
    _, ways = compare(SCRIPT + "sys.exit(3)", "--hot=double", "--ways=decorated,warm,run", "--cpu")
    assert list(ways) == ["plain", "decorated", "warm", "run"]
    for result in ways.values():
        assert result["same_stdout"] and result["same_status"] and result["seconds"] > 0
        assert result["note"].startswith("exit status 3")


def test_decorates_in_the_script_and_in_modules_and_sees_a_difference(compare):
    script = SCRIPT + (
        "if 'guardjit' in sys.modules:\n"
        "    infos = map(sys.modules['guardjit'].cache_info, (double, Series.total))\n"
        "    print('decorated')\n"
        "    sys.exit(sum(info.misses > 0 for info in infos))\n"
    )
    done, ways = compare(script, "--hot=double", "--hot=library:Series.total", "--ways=decorated")
    assert ways["decorated"]["note"].startswith("exit status 2")
    assert ways["decorated"]["same_stdout"] is ways["decorated"]["same_status"] is False
    assert done.returncode == 1 and "DIFFERENT" in done.stdout


def test_a_misspelt_function_is_an_error(compare):
    done, ways = compare("pass", "--hot=library:totl", "--ways=decorated")
    assert ways is None and "never defines library:totl" in done.stderr


def test_a_refusal_by_numba_has_no_time(compare):
    pytest.importorskip("numba")
    done, ways = compare("def f(x): return x\nf(object())", "--hot=f", "--ways=numba")
    assert ways["numba"]["note"].startswith("refused") and ways["numba"]["seconds"] is None
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("way", "seconds", "held"),
    [
        ("decorated", 2.59, True),
        ("decorated", 2.61, False),
        ("run", 2.49, True),
        ("run", 2.51, False),
    ],
)
def test_the_promise(way, seconds, held):
    plain = Process(2.0, 0, b"", "")
    assert judge(way, [Process(seconds, 0, b"", "")], plain, plain).promise_held is held
