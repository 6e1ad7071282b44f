// The places in Python's heap that a plan stores to: fields, items and cells.
#pragma once

#include <algorithm>
#include <span>

#include "arrays/numpy_api.h"
#include "ownership/ref.h"
#include "ownership/shared.h"

namespace guardjit::runtime {

// The numbers are those of codegen/heap.py.
enum class PlaceKind { kField, kClassField, kDictItem, kCell };

// What a call knows of a place. Machine code uses the first three fields.
//
// While `is_buffered`, the place holds a number that this call stored, and no other code has had
// a chance to run since. A later number can then wait in `words`, as nothing can tell.
struct Place {
  Word is_buffered = false;
  Word waiting_site = -1;  // The site that boxes `words`, if they are newer than the heap.
  Word words[2];

  PlaceKind kind;
  PyObject* owner = nullptr;  // An argument of the plan. Null until the first store.
  Ref<> key;
  Ref<> stored;          // The last object that this call put there.
  Word stored_hash = 0;  // Its `contents_hash` as other code began to run.
  Word owner_size = 0;   // Of a dict, as this call left it.

  // What is there now, or null. Runs no Python and sets no error.
  Ref<> read() const;

  // False with an error set.
  bool write(Ref<> value);

  // The present number of items in the owner, or zero if it is no dict.
  Word measure_owner() const;

  // Whether it is still as this call left it.
  bool is_intact() const;
};

// Covers the address, shape, strides, dtype and flags of an array. Zero for any other object.
Word layout_hash(PyObject* object);

// Covers that, or the first few dozen objects that a container holds, directly or not.
Word contents_hash(PyObject* object);

// Whether the object is a number or a string, which neither holds nor frees any other.
bool is_rare_atom(PyObject* object);
inline bool is_atom(PyObject* object) {
  if (PyFloat_CheckExact(object) || PyLong_CheckExact(object)) return true;
  return !PyType_IS_GC(Py_TYPE(object)) && is_rare_atom(object);
}

// Whether it is a tuple of atoms, or a list of them that no other thread can change.
inline bool holds_only_atoms(PyObject* object) {
  if (!PyTuple_CheckExact(object) && (kFreeThreaded || !PyList_CheckExact(object))) return false;
  PyObject** items = PySequence_Fast_ITEMS(object);
  return std::all_of(items, items + Py_SIZE(object), [](PyObject* item) { return is_atom(item); });
}

// What an instance's own dict or slot holds. Null, perhaps with an error set, if nothing.
Ref<> read_field(PyObject* owner, PyObject* name);

// Whether the object itself has a finalizer or a weak reference.
bool has_finalizer(PyObject* object);

// The same for an item that is leaving its container, and for the first few dozen objects that
// would die with it.
bool takes_finalizer_along(PyObject* item);

// Whether no finalizer or weak reference would tell when the object dies. What it refers to is
// taken to die with it unless it has more references than `pinned` and the object account for.
bool can_die_unseen(PyObject* object, std::span<PyObject* const> pinned);

}  // namespace guardjit::runtime
