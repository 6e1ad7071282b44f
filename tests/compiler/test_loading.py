"""What the first compile of a process loads, and what it leaves of the collector's state."""

import subprocess
import sys

import pytest

PROGRAM = """
import gc, sys
import numpy as np
import guardjit
{setup}
before = gc.isenabled(), gc.get_freeze_count() > 1000
assert guardjit.compile(lambda x: x * 2 + 1, fullgraph=True)(np.ones(3))[0] == 3
assert (gc.isenabled(), gc.get_freeze_count() > 1000) == before
assert "logging" not in sys.modules

import logging
log = logging.getLogger("late")
assert guardjit.compile(lambda x: log.debug("x") or x * 2, fullgraph=True)(np.ones(3))[0] == 2
"""


@pytest.mark.parametrize("setup", ["", "gc.disable()", "gc.freeze()"])
def test_the_collector_is_left_as_it_was_and_logging_may_come_later(setup):
    subprocess.run([sys.executable, "-c", PROGRAM.format(setup=setup)], check=True)
