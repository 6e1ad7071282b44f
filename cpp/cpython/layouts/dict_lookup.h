// Looks a name up in a dict with no call, which is most of the cost of a guard on a global or on a
// module's attribute. It keeps no state, so no change to the dict can go unseen.
#pragma once

#include "cpython/layouts/objects.h"

namespace guardjit {

// The start of a PyDictKeysObject in a build with a GIL. attributes.cpp checks it against the real
// one. An array of indices follows, and then the entries.
struct DictKeys {
  struct Entry {
    PyObject *key, *value;
  };
  static constexpr uint8_t kOnlyStrings = 1;
  static constexpr Py_ssize_t kEmpty = -1;

  Py_ssize_t references;
  uint8_t log2_size, log2_index_bytes, kind;
  uint32_t version;
  Py_ssize_t usable, entry_count;

  const char* indices() const { return reinterpret_cast<const char*>(this + 1); }
  const Entry* entries() const {
    return reinterpret_cast<const Entry*>(indices() + (size_t{1} << log2_index_bytes));
  }
};

// Is told what the answer of a lookup depends on.
template <typename T>
concept LookupObserver = requires(T observer, const void* field, PyObject* key) {
  observer.watch(field);
  observer.hold(key);  // Its text was compared.
};

struct NoObserver {
  void watch(const void*) {}
  void hold(PyObject*) {}
};

// Follows CPython's probe sequence. Null if there is nothing.
template <typename Index>
[[gnu::always_inline]] inline PyObject* probe(const DictKeys& keys, PyObject* name, size_t hash,
                                              LookupObserver auto& observer) {
  const auto* indices = reinterpret_cast<const Index*>(keys.indices());
  const size_t mask = (size_t{1} << keys.log2_size) - 1;
  for (size_t slot = hash, perturbation = hash;; slot = 5 * slot + (perturbation >>= 5) + 1) {
    const Index& index = indices[slot &= mask];
    if (index >= 0) [[likely]] {
      const auto& [key, value] = keys.entries()[index];
      observer.watch(&key);
      if (key != name) observer.hold(key);
      if (key == name ||
          (static_cast<size_t>(reinterpret_cast<PyASCIIObject*>(key)->hash) == hash &&
           PyUnicode_Compare(key, name) == 0)) [[likely]] {
        observer.watch(&value);
        return value;
      }
    }
    observer.watch(&index);
    if (index == DictKeys::kEmpty) return nullptr;
  }
}

// Sets `value`, to null if there is none. False if only a full lookup could tell. `name` is an
// exact str, and `hash` its hash.
[[gnu::always_inline]] inline bool find_name(Borrowed<> dict, Borrowed<> name, size_t hash,
                                             PyObject*& value, LookupObserver auto&& observer) {
  if constexpr (kFreeThreaded) return false;
  PyDictKeysObject* const& field = reinterpret_cast<PyDictObject*>(dict.get())->ma_keys;
  const auto& keys = *reinterpret_cast<DictKeys*>(field);
  observer.watch(&field);
  observer.watch(&keys.log2_size);
  observer.watch(&keys.kind);
  if (keys.kind != DictKeys::kOnlyStrings || keys.log2_size >= 16) return false;
  value = keys.log2_size < 8 ? probe<int8_t>(keys, name, hash, observer)
                             : probe<int16_t>(keys, name, hash, observer);
  return true;
}

// As `dict_item`.
[[gnu::always_inline]] inline Ref<> named_item(Borrowed<> dict, Borrowed<> name, size_t hash) {
  PyObject* value = nullptr;
  if (find_name(dict, name, hash, value, NoObserver())) [[likely]] {
    return retain(value);
  }
  const Ref<> pinned = retain(dict.get());  // A key's `__eq__` could drop it.
  return dict_item(pinned, name);
}

// Whether instances keep a plain pointer to their dict, which `fixed_dict_item` may follow. Without
// a GIL, that is safe only for a module's, which is never replaced.
inline bool has_fixed_dict(PyTypeObject* type) {
  if constexpr (kFreeThreaded) return type == &PyModule_Type;
  return type->tp_dictoffset > 0 && !PyType_FastSubclass(type, Py_TPFLAGS_TYPE_SUBCLASS);
}

[[gnu::always_inline]] inline Ref<> fixed_dict_item(Borrowed<> object, Borrowed<> name,
                                                    size_t hash) {
  char* field = reinterpret_cast<char*>(object.get()) + Py_TYPE(object.get())->tp_dictoffset;
  PyObject* dict = *reinterpret_cast<PyObject**>(field);
  return dict ? named_item(dict, name, hash) : Ref<>();
}

}  // namespace guardjit
