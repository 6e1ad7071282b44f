"""The kinds of object that capture knows. `protocol` is the place to start reading."""

# These have kinds that register themselves for a Python type.
from guardjit.compiler.capture.objects import enums, instances  # noqa: F401
from guardjit.compiler.capture.objects.callables import (  # noqa: F401
    builtin_functions,
    functions,
    getters,
    input_methods,
    partials,
)
from guardjit.compiler.capture.objects.containers import (  # noqa: F401
    deques,
    dicts,
    lists,
    named_tuples,
    ranges,
    sets,
    slices,
    strings,
    tuples,
    typed_arrays,
)
from guardjit.compiler.capture.objects.namespaces import class_objects, modules  # noqa: F401
from guardjit.compiler.capture.objects.numeric import array_flags, arrays, index_tricks, numbers  # noqa: F401
