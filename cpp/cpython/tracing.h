// Whether a debugger or a coverage tool expects to see lines run.
#pragma once

#include "ownership/ref.h"

namespace guardjit {

// Covers sys.settrace on this thread and sys.monitoring. Profilers do not count.
bool lines_are_traced(Borrowed<PyCodeObject> code);

}  // namespace guardjit
