// NumPy's C API, shared by the files of the runtime. module.cpp imports it.
#pragma once

#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL guardjit_runtime_array_api
#define PY_UFUNC_UNIQUE_SYMBOL guardjit_runtime_ufunc_api
#ifndef GUARDJIT_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#define NO_IMPORT_UFUNC
#endif

#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
#include <numpy/ufuncobject.h>

namespace guardjit::runtime {

// Machine code passes everything that it spills as words.
using Word = npy_intp;

inline PyArrayObject* as_array(PyObject* object) {
  return reinterpret_cast<PyArrayObject*>(object);
}

}  // namespace guardjit::runtime
