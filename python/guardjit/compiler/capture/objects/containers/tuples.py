"""Tuples: a Python tuple of symbols, or a guarded input."""

from guardjit.compiler.capture.objects.containers.built_in import BuiltInContainer
from guardjit.compiler.capture.objects.containers.sequences import ItemSequence
from guardjit.compiler.capture.objects.protocol import represents


@represents(tuple)
class TupleObject(ItemSequence, BuiltInContainer):
    """A tuple has the operations that it shares with lists, and no more."""
