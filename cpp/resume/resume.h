// Exits from compiled code: continuations, OSR entries and the trampoline between them.
#pragma once

#include "ownership/ref.h"

namespace guardjit {

// Adds the types to the module, and becomes the cache's exit handler. False with an error set.
bool add_resume_types(Borrowed<> module);

}  // namespace guardjit
