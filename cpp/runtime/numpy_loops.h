// Calls NumPy's own inner loops, which is the only way to get their bits.
#pragma once

#include "runtime/activation.h"

namespace guardjit::runtime {

// Runs an inner loop, and raises again any flags that it lowers.
void call_loop(PyUFuncGenericFunction loop, void* data, char** operands, const Word* sizes,
               const Word* steps);

// Folds a run that is not empty into `result`, as a reduction without an identity does. Unless
// `buffer` is zero, the loop gets that many elements at a time.
void reduce_with_loop(PyUFuncGenericFunction loop, void* data, char* result, char* run, Word count,
                      Word stride, Word item_size, Word buffer);

// The position that `search`, a dtype's argmax or argmin, finds.
Word search_run(PyArray_ArgFunc* search, char* run, Word count);

// The same, but it leaves the flags as they were.
Word search_floats(PyArray_ArgFunc* search, char* run, Word count);

// `operands` is the layouts of the two factors and the product, each of rank two or more.
// False, with no error set, if the plan must exit: the loop has failed, or a poll has said so.
bool multiply_matrices(Activation& activation, PyUFuncGenericFunction loop, void* data,
                       const Word* operands, bool may_poll);

}  // namespace guardjit::runtime
