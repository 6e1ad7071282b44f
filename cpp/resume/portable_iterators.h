// Iterators whose state compiled code can read and make cheaply.
//
// A plan advances a copy of an iterator, which is right only if nothing else holds the original.
// These types guarantee that: they are made only for the `for` statement that alone has them.
#pragma once

#include "cpython/running_frame.h"

namespace guardjit {

// The equivalent of an iterator that has one owner, or null, with no error, if there is none.
// No Python code runs.
Ref<> portable_form(Borrowed<> iterator);

bool add_portable_iterators(Borrowed<> module);

}  // namespace guardjit
