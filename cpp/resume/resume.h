// What the cache needs of exits: to know one, and to run it to a result.
#pragma once

#include "cache/call.h"

namespace guardjit {

// Whether compiled code has left its frames for Python to finish, instead of giving a result.
bool is_resume(Borrowed<> object);

// Null with an error set.
Ref<> run_trampoline(const Caller& caller, Ref<> resume);

// False with an error set.
bool add_resume_types(Borrowed<> module);

}  // namespace guardjit
