// Tells cheaply whether any Python code has run, on this thread or another.
#pragma once

#include <Python.h>

namespace guardjit {

// Both functions need the GIL, and the same Python frame on top of the thread's stack.
class ActivityMark {
 public:
  void set(PyThreadState* thread);

  // False only if no other thread has had the GIL, and this one has called no Python function.
  bool has_code_run(PyThreadState* thread) const;

 private:
  PyObject** canary_ = nullptr;
  unsigned long gil_switches_ = 0;
};

// Whether other threads can run while this one holds what passes for the GIL.
bool has_parallel_threads(PyThreadState* thread);

// Whether an error is set. The thread may ask this of itself without the GIL.
inline bool has_error(PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030C0000
  return thread->current_exception != nullptr;
#else
  return thread->curexc_type != nullptr;
#endif
}

// Whether PyThreadState_SetAsyncExc has left an exception, which only the interpreter delivers.
inline bool has_asynchronous_exception(PyThreadState* thread) {
  return __atomic_load_n(&thread->async_exc, __ATOMIC_RELAXED) != nullptr;
}

// Without a GIL, the interpreter runs other threads' finalizers before it delivers such an
// exception, and they would swallow it. There this sets it as the error, and gives true.
inline bool raise_asynchronous_exception([[maybe_unused]] PyThreadState* thread) {
#ifdef Py_GIL_DISABLED
  if (PyObject* type = __atomic_exchange_n(&thread->async_exc, nullptr, __ATOMIC_ACQ_REL)) {
    PyErr_SetNone(type);
    Py_DECREF(type);
    return true;
  }
#endif
  return false;
}

}  // namespace guardjit
