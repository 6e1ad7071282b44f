// Whether a debugger or a coverage tool expects to see lines run, or a profiler calls.
#pragma once

#include "ownership/ref.h"

namespace guardjit {

// Covers sys.settrace on this thread and sys.monitoring. Profilers do not count.
bool lines_are_traced(Borrowed<PyCodeObject> code);

// The number that sys.monitoring sets aside for profilers.
constexpr int kProfilerTool = 2;

// Covers cProfile, and any other tool under that number. A sys.setprofile function does not count:
// it is given frames, and may expect their variables.
bool calls_are_profiled(PyThreadState* thread);

}  // namespace guardjit
