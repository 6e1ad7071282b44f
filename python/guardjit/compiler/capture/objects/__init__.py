"""The kinds of object that capture knows. `protocol` is the place to start reading."""

# These have kinds that register themselves for a Python type. `index` lists the rarer ones.
from guardjit.compiler.capture.objects import enums, instances  # noqa: F401
from guardjit.compiler.capture.objects.callables import (  # noqa: F401
    builtin_functions,
    functions,
    input_methods,
)
from guardjit.compiler.capture.objects.containers import (  # noqa: F401
    dicts,
    lists,
    named_tuples,
    ranges,
    slices,
    strings,
    tuples,
)
from guardjit.compiler.capture.objects.namespaces import class_objects, modules  # noqa: F401
from guardjit.compiler.capture.objects.numeric import arrays, numbers  # noqa: F401
