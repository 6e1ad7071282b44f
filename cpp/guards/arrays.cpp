#include "guards/arrays.h"

#include <array>

namespace guardjit {

PyTypeObject* ndarray_type = nullptr;
PyTypeObject* dtype_type = nullptr;

namespace {

struct ScalarType {
  char code;
  PyTypeObject* type = nullptr;
  size_t size = 0;
};

std::array<ScalarType, 16> scalar_types = {{{'d'},
                                            {'l'},
                                            {'f'},
                                            {'i'},
                                            {'?'},
                                            {'b'},
                                            {'B'},
                                            {'h'},
                                            {'H'},
                                            {'I'},
                                            {'L'},
                                            {'q'},
                                            {'Q'},
                                            {'e'},
                                            {'F'},
                                            {'D'}}};

PyTypeObject* type_named(Borrowed<> module, const char* name) {
  return reinterpret_cast<PyTypeObject*>(PyObject_GetAttrString(module, name));
}

// An error counts as a difference, and a difference only costs a compile.
bool equal(PyObject* left, PyObject* right) {
  if (left == nullptr || right == nullptr) return left == right;
  const int outcome = PyObject_RichCompareBool(left, right, Py_EQ);
  if (outcome < 0) PyErr_Clear();
  return outcome > 0;
}

}  // namespace

bool load_numpy_types() {
  Ref<> numpy = steal(PyImport_ImportModule("numpy"));
  if (!numpy || !(ndarray_type = type_named(numpy, "ndarray"))) return false;
  if (!(dtype_type = type_named(numpy, "dtype"))) return false;
  for (ScalarType& scalar : scalar_types) {
    Ref<> dtype = steal(PyObject_CallMethod(numpy.get(), "dtype", "C", scalar.code));
    if (!dtype) return false;
    scalar.type = reinterpret_cast<PyArray_Descr*>(dtype.get())->typeobj;
    scalar.size = static_cast<size_t>(reinterpret_cast<PyArray_Descr*>(dtype.get())->elsize);
  }
  return true;
}

bool equivalent_dtypes(PyArray_Descr* found, PyArray_Descr* expected) {
  if (found->typeobj != expected->typeobj || dtype_hash(found) != dtype_hash(expected) ||
      PyArray_ISNBO(found->byteorder) != PyArray_ISNBO(expected->byteorder) ||
      found->alignment != expected->alignment) {
    return false;
  }
  Ref<PyArray_Descr> pinned = retain(found);
  if (!equal(found->metadata, expected->metadata)) return false;
  return PyTypeNum_ISNUMBER(found->type_num) ||
         equal(pinned.object(), reinterpret_cast<PyObject*>(expected));
}

std::string_view scalar_bytes(Borrowed<> object) {
  for (const ScalarType& scalar : scalar_types) {
    if (Py_IS_TYPE(object.get(), scalar.type)) {
      return {reinterpret_cast<const char*>(object.get() + 1), scalar.size};
    }
  }
  return {};
}

}  // namespace guardjit
