// Operations that no nest of independent elements can do. ir/routines.py gives their meaning.
//
// Each takes the layouts of its operands and then of its result, one after the other. All but the
// target of `scatter` are in C order. None needs the GIL, and none trusts a mask to stay as it was.
#pragma once

#include "arrays/numpy_api.h"

namespace guardjit::runtime {

void count_true(const Word* layouts);
void compress(const Word* layouts);
void expand(const Word* layouts);
void flatnonzero(const Word* layouts);
void scatter(const Word* layouts);
void cumsum_of_integers(const Word* layouts);
void cumsum_of_floats(const Word* layouts);
void cumprod_of_integers(const Word* layouts);
void cumprod_of_floats(const Word* layouts);

// For kernels that write under a mask. The first passes over false elements, by multiples of 16.
// The second passes over `grain` elements, and goes on until it notices a stretch of false ones.
Word skip_false(const char* mask, Word start, Word stop);
Word skip_marked(const char* mask, Word start, Word stop, Word grain);

}  // namespace guardjit::runtime
