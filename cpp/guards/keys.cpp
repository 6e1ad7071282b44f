#include "guards/keys.h"

#include "cpython/layouts/objects.h"
#include "cpython/stack.h"

namespace guardjit {
namespace {

bool hashes_agree(PyObject* found, PyObject* expected) {
  const Py_hash_t hash = PyObject_Hash(expected);
  if (hash != -1 && hash == PyObject_Hash(found)) return true;
  if (!PyErr_Occurred() || !PyErr_ExceptionMatches(PyExc_TypeError)) return false;
  PyErr_Clear();  // One of them is unhashable, so == decides.
  return true;
}

bool containers_agree(PyObject* found, PyObject* expected);

// For two objects that are `==`. Null is a part that the other has and this lacks.
bool parts_agree(PyObject* found, PyObject* expected) {
  if (found == expected) return true;
  if (found == nullptr || expected == nullptr) return !PyErr_Occurred();
  constexpr unsigned long kContainers =
      Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS;
  if (Py_TYPE(found)->tp_flags & Py_TYPE(expected)->tp_flags & kContainers) {
    return containers_agree(found, expected);
  }
  return Py_TYPE(found) == Py_TYPE(expected) || hashes_agree(found, expected);
}

bool containers_agree(PyObject* found, PyObject* expected) {
  // A subclass with an `__eq__` of its own need not compare its items.
  const richcmpfunc compare = Py_TYPE(expected)->tp_richcompare;
  if (!check_stack()) return false;
  if (compare == PyTuple_Type.tp_richcompare) {
    for (Py_ssize_t i = 0; i < Py_SIZE(expected) && i < Py_SIZE(found); ++i) {
      if (!parts_agree(PyTuple_GET_ITEM(found, i), PyTuple_GET_ITEM(expected, i))) return false;
    }
  } else if (compare == PyList_Type.tp_richcompare) {
    for (Py_ssize_t i = 0; i < Py_SIZE(expected); ++i) {
      if (!parts_agree(list_item(found, i).get(), list_item(expected, i).get())) return false;
    }
  } else if (compare == PyDict_Type.tp_richcompare) {
    PyObject *key, *value;  // `expected` is the entry's own copy, which nothing changes.
    for (Py_ssize_t cursor = 0; PyDict_Next(expected, &cursor, &key, &value);) {
      if (!parts_agree(dict_item(found, key).get(), value)) return false;
    }
  }
  return true;
}

}  // namespace

bool keys_are_equal(Borrowed<> found, Borrowed<> expected) {
  return PyObject_RichCompareBool(found, expected, Py_EQ) > 0 && parts_agree(found, expected);
}

}  // namespace guardjit
