"""Every threshold of the tiering policy. Times are in nanoseconds."""

from typing import NamedTuple

# When to start.

HOOK_THRESHOLD = 100  # Calls before `auto()` or `nested=True` looks at a function.
SCREENED_ITEMS = 16  # The items of a container that screening searches for arrays.
# Arrivals before an OSR entry compiles anything, if only a side exit has ever led to it.
OSR_THRESHOLD = 8
OSR_THRESHOLD_AT_HEADERS = 2000
CALLEE_OPERATIONS = 3  # So much arithmetic after a break makes an inlined callee worth resuming.

# When to compile again.

MOST_HOT_EXITS = 8  # Recompiles of one function for checks that keep failing.

# When to give up.

# Calls within which a function that starts as Python must reach something worth compiling.
CALLS_TO_REACH_COMPILED_CODE = 32
# Each OSR entry that closes costs a capture and new continuations, so a function gets only so many.
MOST_CLOSED_OSR_ENTRIES = 24

# How precisely to guard the cases that run as Python.

# While no case of a function has compiled, so many keep exact guards, and so many argument types.
EXACT_CASES = 3
TYPED_CASES = 8
MOST_FALLBACK_GUARD_COST = 500  # Dearer guards give way to an outline of the arguments.
# Sizes may grow by this factor, and by this much more, before a call counts as a different case.
CASE_GROWTH, CASE_SLACK = 4, 16

# A/B timing.


class TimingRules(NamedTuple):
    """How the A/B timer reaches a verdict. cpp/resume/ab_timer.h reads the fields in this order."""

    warm_up: int  # Calls or trips before the first is timed.
    fewest_samples: int  # Of each side, for an early verdict.
    samples: int  # Of each side, for a close one. At most 16.
    percentile: int  # Which sample stands for its side: a low one, so that pauses do not count.
    long_sample: int  # Beside compiled work this long, exits hardly count, and Python is not tried.
    first_margin: int  # Compiled code wins early if one sample of Python is this many times slower,
    margin: int  # or several are this many times slower.
    tolerance_percent: int  # Python wins only if it is faster by more than this.


TIMED_GUARD_COST = 1200  # An entry whose guards cost more is timed.
LAST_TIMED_CALL = 256
MOST_SLOWER_CASES = 16  # Verdicts for Python that one function remembers.
CALL_TIMING = TimingRules(
    warm_up=64,  # By then the OSR entries have compiled or closed.
    fewest_samples=2,
    samples=16,
    percentile=25,
    long_sample=1_000_000,
    first_margin=3,
    margin=3,
    tolerance_percent=5,
)

TRIPS_IN_A_SAMPLE = 32
LOOP_TIMING = TimingRules(
    warm_up=128,
    fewest_samples=1,
    samples=6,
    percentile=0,
    long_sample=20_000 * TRIPS_IN_A_SAMPLE,
    first_margin=8,
    margin=2,
    tolerance_percent=0,
)
