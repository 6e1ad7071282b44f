// What guards read of NumPy's arrays, dtypes and scalars, straight from their structs.
#pragma once

#include "ownership/ref.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/ndarraytypes.h>

#include <string_view>

namespace guardjit {

extern PyTypeObject* ndarray_type;
extern PyTypeObject* dtype_type;

bool load_numpy_types();

inline PyArrayObject* as_exact_array(Borrowed<> object) {
  const bool exact = Py_IS_TYPE(object.get(), ndarray_type);
  return exact ? reinterpret_cast<PyArrayObject*>(object.get()) : nullptr;
}

inline PyArrayObject* as_array(Borrowed<> object) {
  const bool any = PyObject_TypeCheck(object.get(), ndarray_type);
  return any ? reinterpret_cast<PyArrayObject*>(object.get()) : nullptr;
}

// Rank, layout (C, else Fortran, else neither), alignment, and whether the type is exactly ndarray.
inline int64_t array_form(PyArrayObject* array) {
  const int flags = PyArray_FLAGS(array);
  const int order =
      flags & NPY_ARRAY_C_CONTIGUOUS ? NPY_ARRAY_C_CONTIGUOUS : NPY_ARRAY_F_CONTIGUOUS;
  const bool derived = !Py_IS_TYPE(reinterpret_cast<PyObject*>(array), ndarray_type);
  static_assert((NPY_ARRAY_ALIGNED | NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS) < 1 << 15);
  return PyArray_NDIM(array) << 16 | derived << 15 | (flags & (NPY_ARRAY_ALIGNED | order));
}

bool equivalent_dtypes(PyArray_Descr* found, PyArray_Descr* expected);

// Stricter than ==, which takes long for long long and ignores metadata.
inline bool same_dtype(PyArray_Descr* found, Borrowed<> expected) {
  auto* wanted = reinterpret_cast<PyArray_Descr*>(expected.get());
  return found == wanted || equivalent_dtypes(found, wanted);
}

inline size_t dtype_hash(const PyArray_Descr* dtype) {
  return static_cast<size_t>(dtype->type_num) + (static_cast<size_t>(dtype->elsize) << 16);
}

// The bytes of a NumPy boolean or number that has no padding; empty for anything else.
std::string_view scalar_bytes(Borrowed<> object);

}  // namespace guardjit
