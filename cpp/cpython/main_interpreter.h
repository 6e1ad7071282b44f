// Caches, types and the frame hook are kept once for the process, so one interpreter has them.
#pragma once

#include <Python.h>

namespace guardjit {

// Sets ImportError and gives false in a subinterpreter.
inline bool require_main_interpreter() {
  if (PyInterpreterState_Get() == PyInterpreterState_Main()) return true;
  PyErr_SetString(PyExc_ImportError, "guardjit does not support loading in subinterpreters");
  return false;
}

}  // namespace guardjit
