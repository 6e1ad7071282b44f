// Gets control of a thread that is running ordinary bytecode, with no hook and no signal: at its
// next check for pending calls, or when a loop jumps back to its header.
#pragma once

#include "ownership/ref.h"

namespace guardjit {

// Both run on the interrupted thread, and give false with an error set, which is raised there.
struct SafePointHandlers {
  bool (*on_request)();
  // The top frame is about to run the instruction at `offset`, which counts code units. It may be
  // given another place to go on from: see InterruptedFrame.
  bool (*on_header)(Borrowed<PyCodeObject> code, int offset);
};

void prepare_safe_points(SafePointHandlers handlers);

// For a thread that has no thread state. Has a running thread call `on_request` soon; requests do
// not pile up.
void request_safe_point();
bool is_request_waiting();

// Reports the arrivals at loop headers in `code`, or in all code if it is null, until the next call
// of either function. `on_header` may also get other code and other instructions.
//
// CPython 3.11 has to trace for this. There it covers only this thread, and a watch of one code
// object lapses after some thousands of lines. Later versions need a free sys.monitoring tool.
// Gives false with an error set.
bool watch_headers(Borrowed<PyCodeObject> code);
bool stop_watching_headers();

// Whether a thread's trace function is ours, and not a debugger's.
bool is_own_trace_function(Py_tracefunc function);

}  // namespace guardjit
