"""The kinds and handlers that are loaded when capture first meets what they stand for."""

from guardjit.compiler.on_demand import Index

# By the name of a function, a method, an opcode, or a class or one of its bases. For a function
# that is written in Python, it is the first part of the qualified name.
INDEX = Index(
    "guardjit.compiler.capture",
    {
        "library.collections": """
            BUILD_SET Counter SET_ADD SET_UPDATE array bisect_left bisect_right bytearray
            defaultdict deque frozenset heapify heappop heappush heappushpop heapreplace insort_left
            insort_right order_by rearrange set sort sorted
        """,
        "library.construction": "SimpleNamespace __init__ __new__ errstate partial super",
        "library.copies": "Random copy deepcopy hash nlargest nsmallest",
        "library.iterators": "accumulate chain combinations pairwise product",
        "library.mappings": "copy dict get items keys pop setdefault update values",
        "library.maths": "dist fsum isclose nextafter sumprod",
        "library.random": "Generator Random RandomState",
        "library.sequence_methods": """
            append capitalize casefold copy count endswith extend find index insert isalnum isalpha
            isdigit islower isupper join lower lstrip partition pop remove removeprefix removesuffix
            replace reverse rfind rpartition rsplit rstrip split startswith strip title upper
        """,
        "objects.callables.getters": "attrgetter itemgetter",
        "objects.callables.partials": "partial",
        "objects.containers.deques": "append appendleft deque pop popleft",
        "objects.containers.sets": "add discard frozenset remove set",
        "objects.containers.typed_arrays": "array bytearray",
        "objects.numeric.array_flags": "flagsobj",
        "objects.numeric.index_tricks": "CClass IndexExpression MGridClass OGridClass RClass",
        "opcodes.imports": "IMPORT IMPORT_FROM",
    },
)
