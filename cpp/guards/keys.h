// Compares the keys of `guard_key` and `guard_equal`.
#pragma once

#include "ownership/ref.h"

namespace guardjit {

// Whether they are `==`, and each two parts of different types have one hash, as in a dict. NumPy
// converts before it compares, so its float64 dtype equals None. False may come with an error set.
bool keys_are_equal(Borrowed<> found, Borrowed<> expected);

}  // namespace guardjit
