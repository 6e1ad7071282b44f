// Reads where a thread is in its Python code, for sampling.
#pragma once

#include <cstdint>

#include "ownership/ref.h"

namespace guardjit {

// The address of the code that `thread` is running at this moment, or 0. It is for a thread that
// does not hold the GIL: `thread` may have ended, and the address is only good for comparing.
uintptr_t peek_running_code(const PyThreadState* thread);

// This thread's innermost frames, innermost first, as a list of (code, offset in code units). The
// offset is negative for compiled code. Null with an error set.
//
// CPython stops only at calls and loops, so it may have moved on since a sample was asked for.
// `peeked` is the code that ran then. Frames that began later are left out, and `peeked` is set to
// 0 unless that code has returned.
Ref<> read_call_stack(uintptr_t& peeked);

// The code of this thread's innermost frame, if it has one.
Borrowed<PyCodeObject> running_code();

// Calls a function as if nothing had called this: the frames below do not show, and use up no
// recursion. They stay linked, since the collector may need them.
Ref<> call_as_outermost(Borrowed<> function, Borrowed<> arguments);

// The levels of recursion that this thread has used.
int recursion_depth();

}  // namespace guardjit
