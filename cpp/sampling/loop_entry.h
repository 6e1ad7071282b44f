// On-stack replacement of a frame that is running its original bytecode.
#pragma once

#include "ownership/ref.h"

namespace guardjit {

// Asks the policy at the next arrival of a sampled thread at one of `headers`, a set of offsets in
// `code`. With no code, asks at every arrival anywhere until the next call.
bool watch_loops(Borrowed<PyCodeObject> code, Ref<> headers);

// The handler of safe_points.h. If the policy agrees, this runs the rest of the frame's call.
bool arrive_at_header(Borrowed<PyCodeObject> code, int offset);

}  // namespace guardjit
