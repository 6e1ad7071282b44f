// Lets Python call a native type, by position only and with no tuple made for the arguments.
#pragma once

#include <span>

#include "ownership/native_type.h"

namespace guardjit {

using Arguments = std::span<PyObject* const>;

// Adds T, which is defined already, to the module. Calling it calls `construct`.
template <typename T, Ref<T> (*construct)(Arguments)>
bool add_constructible(Borrowed<> module) {
  PyTypeObject* type = NativeType<T>::get();
  type->tp_vectorcall = [](PyObject*, PyObject* const* arguments, size_t count,
                           PyObject* keywords) -> PyObject* {
    if (keywords != nullptr && PyTuple_GET_SIZE(keywords) > 0) {
      return PyErr_Format(PyExc_TypeError, "%s takes no keywords", NativeType<T>::get()->tp_name);
    }
    const auto size = static_cast<size_t>(PyVectorcall_NARGS(count));
    return reinterpret_cast<PyObject*>(construct({arguments, size}).release());
  };
  return PyModule_AddType(module, type) == 0;
}

// Sets a TypeError and gives null.
template <typename T>
Ref<T> refuse(const char* usage) {
  PyErr_Format(PyExc_TypeError, "expected %s", usage);
  return {};
}

template <typename Function>
void* slot(Function* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace guardjit
