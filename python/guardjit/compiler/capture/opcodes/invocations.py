"""The instructions that call."""

from guardjit.compiler.bytecode import Call, Opcode
from guardjit.compiler.capture.objects import calls, iteration
from guardjit.compiler.capture.objects.containers import dicts
from guardjit.compiler.capture.state.machine import Control, Machine, handles, will_raise
from guardjit.compiler.capture.state.symbols import Keywords, MemberKey


@handles(Opcode.CALL)
def call_with_values(m: Machine, shape: Call) -> Control | None:
    values = m.pop_many(shape.count)
    split = shape.count - len(shape.keywords)
    keywords = dict(zip(shape.keywords, values[split:], strict=True))
    return m.deliver(calls.call(m, m.pop(), values[:split], keywords))


@handles(Opcode.CALL_UNPACKED)
def call_unpacked(m: Machine, has_keywords: bool) -> Control | None:
    keywords: Keywords = {}
    if has_keywords:
        if m.type_of(mapping := m.pop()) is not dict:
            m.refuse("unpacking", mapping)
        keywords = dicts.entries(m, mapping)
        if any(isinstance(name, MemberKey) for name in list[object](keywords)):
            m.refuse("unpacking", mapping)
        if not all(type(name) is str for name in keywords):
            raise will_raise(TypeError, "as a keyword is not a string")
    args = iteration.items_of(m, m.pop())
    return m.deliver(calls.call(m, m.pop(), args, keywords))
