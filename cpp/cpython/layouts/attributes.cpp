#include "cpython/internal.h"
// The internal headers come first.
#include <internal/pycore_dict.h>
#include <structmember.h>

#include "cpython/layouts/attributes.h"

#include "cpython/layouts/dict_lookup.h"
#include "cpython/layouts/object_lock.h"

namespace guardjit {
namespace {

#ifndef Py_GIL_DISABLED
static_assert(offsetof(DictKeys, log2_size) == offsetof(PyDictKeysObject, dk_log2_size));
static_assert(offsetof(DictKeys, log2_index_bytes) ==
              offsetof(PyDictKeysObject, dk_log2_index_bytes));
static_assert(offsetof(DictKeys, kind) == offsetof(PyDictKeysObject, dk_kind));
static_assert(sizeof(DictKeys) == offsetof(PyDictKeysObject, dk_indices));
static_assert(sizeof(DictKeys::Entry) == sizeof(PyDictUnicodeEntry));
static_assert(DictKeys::kOnlyStrings == DICT_KEYS_UNICODE && DictKeys::kEmpty == DKIX_EMPTY);
#endif

// At most one is not null. Without a GIL, an instance's lock covers its dict pointer and, while
// that is null, its array.
struct Storage {
  PyObject* dict = nullptr;
  PyDictValues* values = nullptr;
};

// `watch` gets the address of each field that the answer depends on.
template <typename Watch>
Storage storage_of(PyObject* object, Watch watch) {
  PyTypeObject* type = Py_TYPE(object);
  if (!PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT)) {
    PyObject** field = _PyObject_GetDictPtr(object);
    if (field) watch(field);
    return {field ? *field : nullptr, nullptr};
  }
  // A managed dict is in the words before the object's header.
  auto** words = reinterpret_cast<PyObject**>(object);
  PyObject** field = words - (kFreeThreaded ? 1 : 3);
  watch(field);
  PyObject* dict = __atomic_load_n(field, __ATOMIC_ACQUIRE);
#if PY_VERSION_HEX >= 0x030D0000
  if (dict || !PyType_HasFeature(type, Py_TPFLAGS_INLINE_VALUES)) return {dict, nullptr};
  auto* values =
      reinterpret_cast<PyDictValues*>(reinterpret_cast<char*>(object) + type->tp_basicsize);
  watch(&values->valid);
  return {nullptr, values->valid ? values : nullptr};
#elif PY_VERSION_HEX >= 0x030C0000
  const auto tagged = reinterpret_cast<uintptr_t>(dict);
  if (tagged & 1) return {nullptr, reinterpret_cast<PyDictValues*>(tagged + 1)};
  return {dict, nullptr};
#else
  watch(words - 4);
  return {dict, dict ? nullptr : reinterpret_cast<PyDictValues*>(words[-4])};
#endif
}

Storage storage_of(PyObject* object) {
  return storage_of(object, [](const void*) {});
}

PyDictKeysObject* shared_keys(PyTypeObject* type) {
  return reinterpret_cast<PyHeapTypeObject*>(type)->ht_cached_keys;
}

Py_hash_t cached_hash(PyObject* text) {
  return __atomic_load_n(&reinterpret_cast<PyASCIIObject*>(text)->hash, __ATOMIC_RELAXED);
}

// The names are shared by the instances of a class. There are at most 30, and none is ever removed.
PyObject* const* array_slot(PyTypeObject* type, PyDictValues* values, PyObject* name) {
  PyDictKeysObject* keys = shared_keys(type);
  const Py_ssize_t count = __atomic_load_n(&keys->dk_nentries, __ATOMIC_ACQUIRE);
  const PyDictUnicodeEntry* entries = DK_UNICODE_ENTRIES(keys);
  const Py_hash_t hash = cached_hash(name) == -1 ? PyObject_Hash(name) : cached_hash(name);
  PyObject* const* items = values->values;
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject* key = entries[i].me_key;
    if (key == name || (cached_hash(key) == hash && PyUnicode_Compare(key, name) == 0)) {
      return items + i;
    }
  }
  return nullptr;
}

PyDictKeysObject* shared_keys_if_any(PyTypeObject* type) {
  constexpr unsigned long kNeeded = Py_TPFLAGS_MANAGED_DICT | Py_TPFLAGS_HEAPTYPE;
  return (type->tp_flags & kNeeded) == kNeeded ? shared_keys(type) : nullptr;
}

}  // namespace

Ref<> instance_attribute(Borrowed<> object, Borrowed<> name) {
  Ref<> dict;
  {
    const ObjectLock lock(object);
    const Storage storage = storage_of(object);
    if (storage.values) {
      PyObject* const* slot = array_slot(Py_TYPE(object.get()), storage.values, name);
      return slot ? retain(*slot) : Ref<>();
    }
    dict = retain(storage.dict);
  }
  return dict ? dict_item(dict, name) : Ref<>();
}

std::optional<AttributePlace> place_of_attribute(Borrowed<> object, Borrowed<> name,
                                                 const std::function<void(const void*)>& watch) {
  PyTypeObject* type = Py_TYPE(object.get());
  // Such an instance has its dict after its items, at a place that depends on their number.
  if (type->tp_dictoffset < 0 && !PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT)) return {};
  const Storage storage = storage_of(object, watch);
  if (storage.values == nullptr) return AttributePlace{storage.dict, nullptr};
  if (PyObject* const* slot = array_slot(type, storage.values, name)) {
    watch(slot);
    return AttributePlace{nullptr, *slot};
  }
  watch(&shared_keys(type)->dk_nentries);
  return AttributePlace{};
}

std::optional<FieldPath> field_path(PyTypeObject* type, Borrowed<> name) {
  if (type == &PyCell_Type) return FieldPath{.offset = offsetof(PyCellObject, ob_ref)};
  const Ref<> inherited = type_attribute(type, name);
  if (inherited && Py_IS_TYPE(inherited.get(), &PyMemberDescr_Type)) {
    const PyMemberDef* member = reinterpret_cast<PyMemberDescrObject*>(inherited.get())->d_member;
    const bool fits = PyType_IsSubtype(type, PyDescr_TYPE(inherited.get()));
    if (!fits || member->type != T_OBJECT_EX || member->flags) return {};
    return FieldPath{.offset = member->offset};
  }
  PyDictKeysObject* keys = shared_keys_if_any(type);
  if (!keys) return {};
#if PY_VERSION_HEX >= 0x030D0000
  if (!PyType_HasFeature(type, Py_TPFLAGS_INLINE_VALUES)) return {};
  const Py_ssize_t start = type->tp_basicsize;
  FieldPath path{start, int64_t{0xff} << 8 * offsetof(PyDictValues, valid), false,
                 start + Py_ssize_t{offsetof(PyDictValues, values)}};
#elif PY_VERSION_HEX >= 0x030C0000
  FieldPath path{-3 * Py_ssize_t{sizeof(void*)}, 1, true, 1};
#else
  FieldPath path{-4 * Py_ssize_t{sizeof(void*)}, -1, true, 0};
#endif
  for (Py_ssize_t i = 0; i < keys->dk_nentries; ++i, path.offset += sizeof(void*)) {
    if (PyUnicode_Compare(DK_UNICODE_ENTRIES(keys)[i].me_key, name) == 0) return path;
  }
  path.name_count = &keys->dk_nentries;
  return path;
}

Ref<> attribute_names(Borrowed<> object) {
  const Ref<> storage = attribute_storage(object);
  if (storage.get() != object.get()) return steal(PyDict_Keys(storage.get()));
  Ref<> names = steal(PyList_New(0));
  PyDictKeysObject* keys = shared_keys_if_any(Py_TYPE(object.get()));
  for (Py_ssize_t i = 0; names && keys && i < keys->dk_nentries; ++i) {
    if (PyList_Append(names.get(), DK_UNICODE_ENTRIES(keys)[i].me_key) < 0) return {};
  }
  return names;
}

Ref<> attribute_storage(Borrowed<> object) {
  const ObjectLock lock(object);
  PyObject* dict = storage_of(object).dict;
  return retain(dict ? dict : object.get());
}

}  // namespace guardjit
