// Caches, types and the frame hook are kept once for the process, so one interpreter has them.
#pragma once

#include <Python.h>

namespace guardjit {

inline constexpr char kNoSubinterpreters[] = "guardjit does not support loading in subinterpreters";

inline bool in_main_interpreter() { return PyInterpreterState_Get() == PyInterpreterState_Main(); }

}  // namespace guardjit
