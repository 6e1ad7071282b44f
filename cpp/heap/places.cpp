#include "heap/places.h"

#include <algorithm>

#include "cpython/activity.h"
#include "cpython/layouts/attributes.h"
#include "cpython/layouts/objects.h"

namespace guardjit::runtime {
namespace {

constexpr int kDeepestSearch = 4, kMostHashed = 64;

// Without a GIL, it is not safe to look through an object that another thread may be changing.
bool may_traverse() { return !has_parallel_threads(PyThreadState_Get()); }

Ref<> read_place(PlaceKind kind, PyObject* owner, PyObject* key) {
  switch (kind) {
    case PlaceKind::kField:
      return read_field(owner, key);
    case PlaceKind::kClassField:
      return type_attribute(reinterpret_cast<PyTypeObject*>(owner), key);
    case PlaceKind::kDictItem:
      return dict_item(owner, key);
    case PlaceKind::kCell:
      return cell_contents(owner);
    default:
      return {};
  }
}

int write_place(PlaceKind kind, PyObject* owner, PyObject* key, PyObject* value) {
  switch (kind) {
    case PlaceKind::kField:
      return PyObject_GenericSetAttr(owner, key, value);
    case PlaceKind::kClassField:
      return PyObject_SetAttr(owner, key, value);
    case PlaceKind::kCell:
      return PyCell_Set(owner, value);
    default:
      return PyObject_SetItem(owner, key, value);
  }
}

bool has_weak_references(PyObject* object) {
  const Py_ssize_t offset = Py_TYPE(object)->tp_weaklistoffset;
  return offset && *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + offset);
}

struct DeathSearch {
  std::span<PyObject* const> pinned;
  int depth = 0;

  bool is_seen(PyObject* object) const {
    if (is_atom(object) || holds_only_atoms(object)) return false;
    PyTypeObject* type = Py_TYPE(object);
    if (has_finalizer(object)) return true;
    if (depth == kDeepestSearch) return true;
    DeathSearch deeper{pinned, depth + 1};
    if (PyArray_CheckExact(object)) {
      if (PyDataType_REFCHK(PyArray_DESCR(as_array(object)))) return true;
      PyObject* base = PyArray_BASE(as_array(object));
      return base && !PyCapsule_CheckExact(base) && visit(base, &deeper);
    }
    if (!PyObject_IS_GC(object)) return !PyRange_Check(object);
    if (!PyTuple_CheckExact(object) && !may_traverse()) return true;
    return type->tp_traverse(object, visit, &deeper);
  }

  static int visit(PyObject* referent, void* state) {
    const auto* search = static_cast<const DeathSearch*>(state);
    if (is_atom(referent)) return false;
    const bool survives = Py_REFCNT(referent) > 1 + std::ranges::count(search->pinned, referent);
    return !survives && search->is_seen(referent);
  }
};

// Unlike a DeathSearch, this takes what it has not looked at to be harmless.
struct FinalizerSearch {
  int remaining = 32;
  bool is_found = false;

  static int visit(PyObject* object, void* state) {
    auto& self = *static_cast<FinalizerSearch*>(state);
    if (--self.remaining < 0) return true;
    if (Py_REFCNT(object) > 1 || is_atom(object)) return false;
    if (has_finalizer(object)) return self.is_found = true;
    return PyObject_IS_GC(object) && Py_TYPE(object)->tp_traverse(object, visit, state);
  }
};

std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

struct ContentsHash {
  std::uint64_t value = 0;
  int depth = 0, visited = 0;

  // A number may be replaced by another at the same address, so its value counts too.
  static int visit(PyObject* object, void* state) {
    auto& self = *static_cast<ContentsHash*>(state);
    const bool is_number = PyFloat_CheckExact(object) || PyLong_CheckExact(object);
    self.value = mix(self.value, reinterpret_cast<std::uintptr_t>(object));
    self.value = mix(self.value, is_number ? PyObject_Hash(object) : layout_hash(object));
    if (++self.visited >= kMostHashed) return true;
    const bool is_code = PyType_Check(object) || PyModule_Check(object) || PyFunction_Check(object);
    if (is_code || self.depth == kDeepestSearch || !PyObject_IS_GC(object) || !may_traverse())
      return false;
    if (PyList_Check(object)) self.value = mix(self.value, PyList_GET_SIZE(object));
    ++self.depth;
    const int is_full = Py_TYPE(object)->tp_traverse(object, visit, state);
    --self.depth;
    return is_full;
  }
};

}  // namespace

Ref<> read_field(PyObject* owner, PyObject* name) {
  if (PyCell_Check(owner)) return steal(PyCell_Get(owner));
  const Ref<> inherited = type_attribute(Py_TYPE(owner), name);
  if (inherited && Py_IS_TYPE(inherited.get(), &PyMemberDescr_Type)) {
    return steal(PyMemberDescr_Type.tp_descr_get(inherited.get(), owner, nullptr));
  }
  return instance_attribute(owner, name);
}

Ref<> Place::read() const {
  Ref<> found = read_place(kind, owner, key.get());
  if (!found) PyErr_Clear();
  return found;
}

bool Place::write(Ref<> value) {
  if (write_place(kind, owner, key.get(), value.get()) < 0) return false;
  stored = std::move(value);
  return true;
}

Word Place::measure_owner() const { return kind == PlaceKind::kDictItem ? PyDict_Size(owner) : 0; }

bool Place::is_intact() const {
  return measure_owner() == owner_size && contents_hash(stored.get()) == stored_hash &&
         read().get() == stored.get();
}

Word contents_hash(PyObject* object) {
  ContentsHash hash;
  if (!is_atom(object)) ContentsHash::visit(object, &hash);
  return static_cast<Word>(hash.value);
}

Word layout_hash(PyObject* object) {
  if (!PyArray_CheckExact(object)) return 0;
  PyArrayObject* array = as_array(object);
  std::uint64_t hash = PyArray_NDIM(array);
  const auto add = [&hash](std::uint64_t word) { hash = mix(hash, word); };
  add(reinterpret_cast<std::uintptr_t>(PyArray_DATA(array)));
  add(reinterpret_cast<std::uintptr_t>(PyArray_DESCR(array)));
  add(PyArray_FLAGS(array));
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    add(PyArray_DIM(array, axis));
    add(PyArray_STRIDE(array, axis));
  }
  return static_cast<Word>(hash);
}

bool is_rare_atom(PyObject* object) {
  if (PyUnicode_CheckExact(object) || object == Py_None || PyBool_Check(object) ||
      PyBytes_CheckExact(object) || PyComplex_CheckExact(object)) {
    return true;
  }
  return !PyArray_CheckExact(object) && !PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) &&
         (PyArray_IsScalar(object, Number) || PyArray_IsScalar(object, Bool));
}

bool has_finalizer(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  return type->tp_finalize || type->tp_del || has_weak_references(object);
}

bool takes_finalizer_along(PyObject* item) {
  constexpr int kTheContainerAndTheCall = 2;
  if (has_finalizer(item)) return true;
  if (Py_REFCNT(item) > kTheContainerAndTheCall || !PyObject_IS_GC(item)) return false;
  if (kFreeThreaded && !may_traverse()) return false;
  FinalizerSearch search;
  Py_TYPE(item)->tp_traverse(item, FinalizerSearch::visit, &search);
  return search.is_found;
}

bool can_die_unseen(PyObject* object, std::span<PyObject* const> pinned) {
  return !DeathSearch{pinned}.is_seen(object);
}

}  // namespace guardjit::runtime
