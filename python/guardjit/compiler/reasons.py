"""The catalogue of reasons for which code runs as Python.

Messages, hints and the page on what compiles all come from these records.
"""

from typing import NamedTuple


class Reason(NamedTuple):
    """Why something was left to Python, and what a user can do about it."""

    name: str
    message: str
    hint: str


CATALOGUE: dict[str, Reason] = {}


def reason(name: str, message: str, hint: str) -> Reason:
    """Enter a reason in the catalogue."""
    CATALOGUE[name] = Reason(name, message, hint)
    return CATALOGUE[name]


class Decline(Exception):
    """The operation at hand cannot go into the graph, so Python must run it."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(f"{reason.message}: {detail}" if detail else reason.message)
        self.reason = reason
        self.detail = detail


# Reasons to leave a running plan.

OVERFLOW = reason(
    "overflow",
    "a Python integer does not fit in 64 bits",
    "Use a NumPy integer if it should wrap, or a float if it need not be exact.",
)
OUT_OF_RANGE = reason("out-of-range", "an index is out of range", "Test the index before using it.")
WILL_RAISE = reason(
    "will-raise", "the operation raises an exception", "Test for the case instead of catching it."
)
SPECULATION = reason(
    "speculation",
    "a size, type or layout differs from the one seen when compiling",
    "Keep dtypes and broadcasting the same from one call or trip to the next.",
)
OVERLAP = reason(
    "overlap", "arrays that were compiled as separate overlap", "Pass arrays that share no memory."
)
INTERLEAVED = reason(
    "interleaved", "an array is assigned from one that it overlaps", "Copy the source first."
)
SELF_OVERLAP = reason(
    "self-overlap", "the elements of an array that is written may overlap", "Write to a copy."
)
FLOATING_POINT = reason(
    "floating-point",
    "a floating-point condition must be raised at its own operation",
    "Ignore the condition with np.errstate, or let it warn.",
)
INTERRUPTED = reason(
    "interrupted",
    "a signal arrived, or something that had been read was changed",
    "None needed: the call goes on from where it was.",
)
DENSE_BREAKS = reason(
    "dense-breaks",
    "a loop does too little between its breaks",
    "Move what breaks out of the loop, or do it on fewer trips.",
)
STORE_DECLINED = reason(
    "store-declined",
    "a store frees an object that has a finalizer, or other code has changed what was read",
    "None needed: Python makes the store.",
)
ITEM_TYPE = reason(
    "item-type",
    "an item or a field is of a type that has not been seen there",
    "None needed if there are a few types: the next compile has a path for each.",
)
RUNS_CODE = reason(
    "runs-code",
    "hashing or comparing an item may call a method of its class",
    "Use numbers, strings and tuples of them as keys, and break ties before an object is compared.",
)
NAN_KEY = reason(
    "nan-key",
    "a NaN meets a container, which finds it by its identity",
    "Skip or replace missing values before they are used as keys.",
)
EMPTY_LOOP = reason(
    "empty-loop",
    "a container was empty, which leaves a variable with another type than a trip would",
    "None needed: the next compile has a path for that.",
)
SHARED_CONTAINER = reason(
    "shared-container",
    "a list or dict that is changed was also read as a fixed one",
    "None needed: the next compile reads all of them at run time.",
)

# Reasons to stop capturing.

NOT_CONSTANT = reason(
    "not-constant",
    "a value that must be known when compiling is computed from data",
    "Pass the value as an argument, or compute it outside the function.",
)
NO_EXAMPLE = reason(
    "no-example",
    "the type of a result could not be found out when compiling",
    "Move the operation out of the hot code, or use NumPy functions on whole arrays instead.",
)
AFTER_WRITE = reason(
    "after-write",
    "an operation could fail after it has begun to write",
    "Split the operation into one statement for each target.",
)

# Reasons that come from the Python around the arrays.

UNKNOWN_CALL = reason(
    "unknown-call",
    "the function called has effects, or is not one that compiles",
    "Move the call out of the hot code, or under a condition that is usually false.",
)
SKIPPED_CALL = reason(
    "skipped-call",
    "the function called is marked with guardjit.skip",
    "Remove the mark if the function should be compiled with its caller.",
)
READS_FRAME = reason(
    "reads-frame",
    "the function called looks at its own frame or its caller's",
    "Pass values as arguments instead of using locals(), eval() or sys._getframe().",
)
TOO_DEEP = reason(
    "too-deep",
    "a recursive or deeply nested call cannot be compiled",
    "Pass and return numbers, arrays and tuples of them, or write the recursion as a loop.",
)
TOO_LONG = reason(
    "too-long",
    "unrolled and inlined, the code is too long to compile",
    "Compile its parts separately, and loop over arrays or ranges instead of long lists.",
)
TOO_MANY_VERSIONS = reason(
    "too-many-versions",
    "variables have too many different types or shapes at one place",
    "Give each variable one type on all paths, such as np.float64(0) for a sum of float64.",
)
UNKNOWN_STATEMENT = reason(
    "unknown-statement",
    "this kind of statement is left to Python",
    "Move first imports, class definitions, `match` and `with` out of the hot code.",
)
UNKNOWN_OPERATION = reason(
    "unknown-operation",
    "the operation is not compiled for objects of this type",
    "Convert the operands to arrays, numbers, tuples, lists or dicts first.",
)
UNKNOWN_ATTRIBUTE = reason(
    "unknown-attribute",
    "the attribute is computed by code that cannot be inlined",
    "Read it before the call and pass its value, or make it a plain attribute or a property.",
)
UNKNOWN_ARRAY = reason(
    "unknown-array",
    "the dtype of the array holds objects, metadata or strings of variable width",
    "Convert it with astype() before the call.",
)
UNKNOWN_ITERATOR = reason(
    "unknown-iterator",
    "the loop takes its items from an object that only Python can advance",
    "Loop over a range, array, tuple, list or dict, with enumerate, zip or reversed if need be.",
)
GENERATOR_ESCAPES = reason(
    "generator-escapes",
    "a generator is stored or returned, or something is written where Python could not take over:"
    " while a builtin such as sum takes its items, or in a function of another installed package",
    "Use a list comprehension or a plain loop, or decorate that package's own function.",
)
RAISES = reason(
    "raises",
    "an exception is raised",
    "None needed if this path is rare; otherwise test for the case instead of raising.",
)
NUMPY_USE = reason(
    "numpy-use",
    "this use of NumPy cannot go into a graph",
    "Avoid callbacks, object dtypes, and options that overwrite an argument.",
)

# Reasons to call a function of NumPy that could have been fused.

UNTESTED_NUMPY = reason(
    "untested-numpy",
    "this NumPy is newer than any that guardjit was tested with, so its own function is called",
    "Upgrade guardjit, or install an older NumPy, to have the function fused.",
)
CALL_IN_LOOP = reason(
    "call-in-loop",
    "a loop makes a call that costs as much as it does in Python",
    "If the call takes most of the loop's time, make it once on whole arrays.",
)
REPLACED_LOOP = reason(
    "replaced-loop",
    "an extension has replaced an inner loop of NumPy, so NumPy's own function is called",
    "Restore NumPy's loops before the first call to have the function fused.",
)

# Reasons to leave code alone that could have been compiled.

ROUNDING_MODE = reason(
    "rounding-mode",
    "the floating-point rounding mode is not to nearest",
    "Restore the default mode with fesetround(FE_TONEAREST) around the call.",
)
NOTHING_TO_GAIN = reason(
    "nothing-to-gain",
    "there is no array work and no loop to speed up",
    "If a loop calls it often, decorate the function that holds the loop, which inlines it.",
)
OVER_BUDGET = reason(
    "over-budget",
    "compiling would take longer than the function has earned so far",
    "Call guardjit.prepare(function, *arguments) first to compile it whatever that takes.",
)
BREAKS_COST_MORE = reason(
    "breaks-cost-more",
    "the breaks cost more than compiling saves",
    "Remove a break, or move the work between two breaks into one place.",
)
KEEPS_LEAVING = reason(
    "keeps-leaving",
    "run-time checks still fail after several recompiles",
    "Keep dtypes, shapes and integer sizes steady, or use guardjit.skip on this function.",
)
CALLS_COST_MORE = reason(
    "calls-cost-more",
    "a loop does little but call library functions, which Python does as fast",
    "Move the calls out of the loop, or use one call on a whole array.",
)
