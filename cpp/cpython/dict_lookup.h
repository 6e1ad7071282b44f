// Looks a name up in a dict with no call, which is most of the cost of a guard on a global or on a
// module's attribute. It keeps no state, so no change to the dict can go unseen.
#pragma once

#include "cpython/objects.h"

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

// Follows CPython's probe sequence. False if only a comparison of texts could tell.
template <typename Index>
[[gnu::always_inline]] inline bool probe(const DictKeys& keys, PyObject* name, size_t hash,
                                         PyObject*& value) {
  const auto* indices = reinterpret_cast<const Index*>(keys.indices());
  const size_t mask = (size_t{1} << keys.log2_size) - 1;
  for (size_t slot = hash, perturbation = hash;; slot = 5 * slot + (perturbation >>= 5) + 1) {
    const Index index = indices[slot &= mask];
    if (index >= 0) [[likely]] {
      const DictKeys::Entry& entry = keys.entries()[index];
      if (entry.key == name) [[likely]] {
        return value = entry.value, true;
      }
      if (static_cast<size_t>(reinterpret_cast<PyASCIIObject*>(entry.key)->hash) == hash) break;
    } else if (index == DictKeys::kEmpty) {
      return value = nullptr, true;
    }
  }
  return false;
}

// As `dict_item`. `name` is an exact str, and `hash` its hash.
[[gnu::always_inline]] inline Ref<> named_item(Borrowed<> dict, Borrowed<> name, size_t hash) {
  if constexpr (!kFreeThreaded) {
    const auto& keys =
        *reinterpret_cast<DictKeys*>(reinterpret_cast<PyDictObject*>(dict.get())->ma_keys);
    PyObject* value;
    if (keys.kind == DictKeys::kOnlyStrings &&
        (keys.log2_size < 8 ? probe<int8_t>(keys, name, hash, value)
                            : keys.log2_size < 16 && probe<int16_t>(keys, name, hash, value)))
        [[likely]] {
      return retain(value);
    }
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
