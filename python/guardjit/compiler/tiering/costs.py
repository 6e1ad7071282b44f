"""The cost table: what compiled code saves and what it adds, roughly, in nanoseconds."""

from guardjit.compiler.capture.state import saved_work

# For each kind of work that capture counts. A negative saving is work that Python does faster.
SAVINGS = {
    saved_work.INSTRUCTION: 3,
    saved_work.SCALAR_OPERATION: 25,
    saved_work.ARRAY_OPERATION: 400,
    saved_work.CALL_OUT: 0,  # How often one is made is not known, so it is watched as it runs.
    saved_work.DRAW: 400,
    saved_work.WRAPPER: 1000,
    saved_work.KEPT_CALL: -15,
    saved_work.CALL: 35,  # Python takes about 40, and a compiled call about 3.
    saved_work.HEAP_ACCESS: 12,
    saved_work.ALLOCATION: 0,
    saved_work.HEAP_CALL: -50,
}
# The least that a loop with no break and no library call saves, as a multiple of its own time.
GAIN_OF_SCALAR_LOOP, GAIN_OF_ARRAY_LOOP = 3, 1
GAIN_OF_ELEMENT_LOOP = 20  # A scalar loop over arrays, for which Python makes NumPy scalars.
GAIN_OF_CONTAINER_LOOP = 0.3  # It searches dicts or sets, which is little quicker compiled.
ASSUMED_TRIPS = 30  # Of a loop that is not unrolled, and the calls of a recursion.

# By the number of transitions between Python and compiled code in the middle of a call. The second
# is cheaper, since between two breaks of a loop the continuation's function is used again.
TRANSITIONS = (0, 450, 750)
CALL_OUT = 750
GUARD = 12
FORWARDED_VALUE = 25
SCALAR_CALL = 500  # The lookup and the boxing, for a graph with no array in it.
