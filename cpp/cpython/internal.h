// CPython's internal headers. Include this first, and only from this folder.
#pragma once

#define Py_BUILD_CORE_MODULE 1
#include <Python.h>

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_instruments.h>
#include <internal/pycore_interpframe.h>
#else
#include <internal/pycore_frame.h>
#endif

#if PY_VERSION_HEX >= 0x030D0000
#include <internal/pycore_ceval.h>
#else
// C++ cannot use C's <stdatomic.h>; without it these headers use builtins of the same layout.
#undef HAVE_STD_ATOMIC
#undef _PyGC_FINALIZED
#include <internal/pycore_interp.h>
#endif

namespace guardjit {

inline _PyInterpreterFrame*& top_frame(PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030D0000
  return thread->current_frame;
#else
  return thread->cframe->current_frame;
#endif
}

inline PyCodeObject* code_of(_PyInterpreterFrame* frame) {
#if PY_VERSION_HEX >= 0x030D0000
  return _PyFrame_GetCode(frame);
#else
  return frame->f_code;
#endif
}

inline _Py_CODEUNIT*& instruction_of(_PyInterpreterFrame* frame) {
#if PY_VERSION_HEX >= 0x030D0000
  return frame->instr_ptr;
#else
  return frame->prev_instr;
#endif
}

// Without a GIL, each thread runs a copy of its own.
inline _Py_CODEUNIT* first_instruction_of(_PyInterpreterFrame* frame) {
#if PY_VERSION_HEX >= 0x030E0000
  return _PyFrame_GetBytecode(frame);
#else
  return _PyCode_CODE(code_of(frame));
#endif
}

inline int& recursion_remaining(PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030C0000
  return thread->py_recursion_remaining;
#else
  return thread->recursion_remaining;
#endif
}

inline PyObject* function_of(_PyInterpreterFrame* frame) {
#if PY_VERSION_HEX >= 0x030E0000
  return PyStackRef_AsPyObjectBorrow(frame->f_funcobj);
#elif PY_VERSION_HEX >= 0x030C0000
  return frame->f_funcobj;
#else
  return reinterpret_cast<PyObject*>(frame->f_func);
#endif
}

}  // namespace guardjit
