#include "guards/patterns.h"

#include <algorithm>
#include <functional>

#include "cpython/layouts/objects.h"
#include "guards/arrays.h"

namespace guardjit {
namespace {

// What was found may be huge; a hash reads only so much of it.
constexpr int kHashedDepth = 4;
constexpr Py_ssize_t kHashedItems = 16;

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The bytes that make up the value of a fixed-size scalar or of a bytes object, if it is one.
std::string_view value_bytes(PyObject* object) {
  if (PyFloat_CheckExact(object)) {
    return bytes_of(reinterpret_cast<PyFloatObject*>(object)->ob_fval);
  }
  if (PyComplex_CheckExact(object)) {
    return bytes_of(reinterpret_cast<PyComplexObject*>(object)->cval);
  }
  if (PyBytes_CheckExact(object)) {
    return {PyBytes_AS_STRING(object), static_cast<size_t>(PyBytes_GET_SIZE(object)) + 1};
  }
  return scalar_bytes(object);
}

bool same_scalar(PyObject* left, PyObject* right) {
  if (left == right) return true;
  if (Py_TYPE(left) != Py_TYPE(right)) return false;
  if (PyLong_CheckExact(left)) {
    int64_t first, second;
    if (read_small_int(left, first) && read_small_int(right, second)) return first == second;
    return steal(PyLong_Type.tp_richcompare(left, right, Py_EQ)).get() == Py_True;
  }
  if (PyUnicode_CheckExact(left)) return PyUnicode_Compare(left, right) == 0;
  if (std::string_view bytes = value_bytes(left); !bytes.empty()) {
    return bytes == value_bytes(right);
  }
  return PyObject_TypeCheck(left, dtype_type) &&
         same_dtype(reinterpret_cast<PyArray_Descr*>(left), right);
}

template <typename Predicate>
bool same_items(PyObject* left, PyObject* right, Predicate same) {
  if (!PyTuple_CheckExact(left) || PyTuple_GET_SIZE(left) != PyTuple_GET_SIZE(right)) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(right); ++i) {
    if (!same(PyTuple_GET_ITEM(left, i), PyTuple_GET_ITEM(right, i))) return false;
  }
  return true;
}

size_t hash(PyObject* object, int depth, bool is_pattern) {
  if (PyLong_CheckExact(object)) {
    int64_t small;
    return static_cast<size_t>(read_small_int(object, small) ? small : PyObject_Hash(object));
  }
  if (PyUnicode_CheckExact(object)) return static_cast<size_t>(PyObject_Hash(object));
  if (PyTuple_CheckExact(object)) {
    const Py_ssize_t size = PyTuple_GET_SIZE(object);
    auto sum = static_cast<size_t>(size);
    for (Py_ssize_t i = 0; depth > 0 && i < std::min(size, kHashedItems); ++i) {
      sum = combine_hashes(sum, hash(PyTuple_GET_ITEM(object, i), depth - 1, is_pattern));
    }
    return sum;
  }
  if (is_pattern && PyWeakref_CheckRefExact(object)) return address_hash(referent(object).get());
  if (std::string_view bytes = value_bytes(object); !bytes.empty()) {
    return std::hash<std::string_view>()(bytes.substr(0, 256));
  }
  if (PyObject_TypeCheck(object, dtype_type)) {
    return dtype_hash(reinterpret_cast<PyArray_Descr*>(object));
  }
  return address_hash(object);
}

}  // namespace

bool matches_in_full(Borrowed<> found, Borrowed<> pattern) {
  if (PyWeakref_CheckRefExact(pattern.get())) return refers_to(pattern, found);
  if (PyTuple_CheckExact(pattern.get())) return same_items(found, pattern, matches);
  return same_scalar(found, pattern);
}

size_t value_hash(Borrowed<> found) { return hash(found, kHashedDepth, false); }

size_t pattern_hash(Borrowed<> pattern) { return hash(pattern, kHashedDepth, true); }

bool same_pattern(Borrowed<> left, Borrowed<> right) {
  if (left.get() == right.get()) return true;
  if (PyTuple_CheckExact(right.get())) return same_items(left, right, same_pattern);
  return same_scalar(left, right);
}

}  // namespace guardjit
