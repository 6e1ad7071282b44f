// NumPy's functions without their Python wrappers. ir/library_routines.py gives their meaning.
#pragma once

#include <span>
#include <string_view>

#include "arrays/strided.h"

namespace guardjit::runtime {

// The function of NumPy's that a routine calls, if it calls one.
struct Callee {
  void* function;
  void* data;
};

// Takes the layouts of `count` operands and then of the result. False if Python must make the
// call, in order to raise. None needs the GIL.
using LibraryRoutine = bool (*)(Callee callee, const Word* layouts, Word count);

// Null if there is none of that name.
LibraryRoutine find_library_routine(std::string_view name);

}  // namespace guardjit::runtime
