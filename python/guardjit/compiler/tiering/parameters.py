"""Every threshold of the tiering policy. Times are in nanoseconds."""

from typing import NamedTuple

from guardjit.compiler.work import Work

# The budget.

ALLOWANCE = 270_000_000  # What a decorated function may spend before it has earned anything.
PROGRAM_ALLOWANCE = 170_000_000  # The same for a whole program, which also loads the compiler.
SHARE_OF_PYTHON = 0.12  # The rest of the promised 15% is for waiting itself.
OVERDRAFT = 50_000_000  # A compile that is nearly done may go this far past its limit.
LAST_OVERDRAFT = 90_000_000  # And this far once only LLVM's part is left.
RETRY_GROWTH = 1.5
LEAST_RETRY_STEP = 100_000_000  # For a compile that has spent a tenth of this in vain.
LEAST_RETRY = 20_000_000

# What compiling takes on a desktop processor. Counting work keeps decisions the same on any other.
PRICES = {
    Work.INSTRUCTION: 45_000,
    Work.MERGED_VALUE: 8_000,
    Work.NODE: 35_000,
    Work.GUARD: 15_000,
    Work.LOWERED_NODE: 40_000,
    Work.LINE: 4_000,
    Work.COPIED_INSTRUCTION: 20_000,
}
PRICE_OF_LOADING = 50_000_000  # Of LLVM, once in a process. No function is charged for it.
PRICE_OF_ATTEMPT = 300_000
PRICES_OF_LEVELS = {0: (1_500_000, 7_000), 2: (3_000_000, 40_000)}  # For a module, and a line.
EXPECTED_PRICE_OF_NODE = 100_000  # From the passes to level 0.

# While a function waits, it asks for its budget about this often, apart from the first few times.
REQUEST_INTERVAL = 15_000_000
MISS_INTERVAL = 60_000_000  # The same for requests that take a whole miss.
MOST_MISSES_TO_ENTER = 20  # In such an interval, for calls to reach their compiled loops.
UNPACED_REQUESTS = 16
LONGEST_STRIDE = 2**16  # The calls or trips between two requests.
# A shorter call is not entered in the middle, as code for the start serves the next calls better.
CALL_WORTH_ENTERING = 20_000_000
WAIT_FOR_OUTER_LOOP = 30_000_000  # An inner loop that could be entered lets so much time pass.
# A waiting loop with fewer instructions leaves asking to the loop around it, if there is one.
SMALLEST_WAITING_LOOP = 40

# Time as Python that running loops make certain earns in advance.
FORECAST_AFTER = 10_000_000
FORECAST_SAMPLES = 3  # Of the time of a trip, of which the shortest counts.
FORESEEN = 0.9  # The share of the forecast that is trusted.
STEADY_PACE = 4  # The samples of a `while` loop's progress must agree to within this factor.
FORECAST_FRAMES = 4
LONGEST_FORECAST_CODE = 16_000  # Bytes of a caller's code. More would take too long to read.

# The levels of machine code.

TINY_UNIT = 400  # Lines of LLVM text with a loop that start at level 2, while this much is left:
RESERVE = 220_000_000
LARGE_ARRAY = 2**16  # Elements. An input of this size counts as a loop.
ARRAY_WORTH_LEVEL_2 = 2**20  # One pass over this many at level 0 can lose what level 2 costs.
TINY_UNIT_WITH_CALLS = 1200  # A recursion that is under way cannot leave for better code.
HOT_SHARE_OF_PRICE = 0.25  # Code is rebuilt once it has run for this share of what that takes.
OVERDUE_FACTOR = 4  # After this many times what it takes, even if the budget does not cover it.
REVIEW_INTERVAL = 2_000_000
LONG_CALL = 400_000_000  # After this, a call leaves its level 0 code.
REENTRY_FACTOR = 4  # It must also have run for so many times what the way back in takes.
REENTRY_MARGIN = 1.25

# Whole programs. These times are sampled processor time.

WARM = 8_000_000  # From here on a spot's loops are visited, or entered if they have code.
HOT = 30_000_000  # From here on it is weighed for compiling.
CLOSE_SAMPLING = 150_000_000  # Samples are frequent for so long after new numeric work is seen.
NUMERIC_SAVING, OTHER_SAVING = 0.8, 0.15  # The share of its time that compiling is taken to save.
COMPILED_CALL = 1_500  # What a call through the hook costs, with its guards and arguments.
FUTURE_PER_PAST = 2  # With no forecast, code is taken to run on for so many times its age.
EXPECTED_PRICE_OF_INSTRUCTION = 400_000  # Of the bytecode of a spot and its callees.
PRICE_GROWTH_IN_LOOP = 1.7  # Of a callee, for each further loop around or in it.
PRICE_WORTH_WAITING = 100_000_000  # A dearer nest is entered at its outer loop, if that comes soon.
DEEPEST_INLINING = 6
PRICE_OF_COMPILER, PRICE_OF_NUMPY = 80_000_000, 60_000_000  # Importing them.
LONGEST_FORECAST = 10_000_000_000
FIRST_VISITS, VISIT_INTERVAL = 12, 100_000_000  # Of running loops, for the forecast.
HEAT_FOR_BOUNDS = 100_000_000  # Of a `while` loop, for the compiler to be loaded to forecast it.
SEARCH_PAUSE = 200  # A search of the user's modules is not repeated for so many times its length.
HOOKED_CALL = 50  # What an installed hook adds to each Python call.
HOOK_PERIOD = 100_000_000
NEGLIGIBLE_HOOK_COST = 0.03
PATIENCE_GROWTH = 16  # For the heat that a function needs again, if the hook did not pay.

# When to start.

HOOK_THRESHOLD = 100  # Calls before `auto(compiler=...)` or `nested=True` looks at a function.
SCREENED_ITEMS = 16  # The items of a container that screening searches for arrays.
# Arrivals before an OSR entry compiles anything, if only a side exit has ever led to it.
OSR_THRESHOLD = 8
OSR_THRESHOLD_AT_HEADERS = 2000
LONG_FUNCTION = 200  # Instructions. Its first call compiles nothing before a break and a loop.
CALLEE_OPERATIONS = 3  # So much arithmetic after a break makes an inlined callee worth resuming.

# When to compile again.

HOT_FAILURES, HOT_ONE_IN = (
    16,
    4,
)  # A check is hot after so many failures, and in one of so many runs.
MOST_HOT_EXITS = 8  # Recompiles of one function for checks that keep failing.

# When to give up.

# After this many entries in a row have died unused, each further one doubles a pause in compiling.
UNUSED_ENTRIES_TOLERATED = 8
FIRST_PAUSE, LONGEST_PAUSE = 64, 2**20  # In misses.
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


LONE_OPERATIONS = 3  # On arrays. An entry with no more is timed unless they are all in C order.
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
REST_GROWTH = 12  # A loop that wins is timed again, after this many times the last rest or warm-up.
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
