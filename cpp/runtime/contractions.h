// The sums of products of a small `einsum`, in the orders that NumPy's own loops add them in.
#pragma once

#include "runtime/library_routines.h"

namespace guardjit::runtime {

// A library routine for float, double or std::uint64_t. The callee's data holds two bits: for
// sums in the lanes of a 16-byte vector, and for one run over the last two axes together.
template <typename T>
bool contract(Callee callee, const Word* layouts, Word count);

}  // namespace guardjit::runtime
