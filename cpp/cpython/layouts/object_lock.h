// The lock of one object, on builds that have such locks.
#pragma once

#include <Python.h>

namespace guardjit {

class ObjectLock {
 public:
  ObjectLock(const ObjectLock&) = delete;
#ifdef Py_GIL_DISABLED
  explicit ObjectLock(PyObject* object) { PyCriticalSection_Begin(&section_, object); }
  ~ObjectLock() { PyCriticalSection_End(&section_); }

 private:
  PyCriticalSection section_;
#else
  explicit ObjectLock(PyObject*) {}
#endif
};

}  // namespace guardjit
