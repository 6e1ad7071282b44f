#include "cpython/internal.h"
// The internal headers come first.
#include <internal/pycore_dict.h>

#include "cpython/layouts/containers.h"

#include "cpython/layouts/object_lock.h"

namespace guardjit {
namespace {

constexpr int kPerturbShift = 5, kLinearProbes = 9;

// The beginnings of objects that no header declares.
struct DequeBlock {
  static constexpr Py_ssize_t kLength = 64;
  DequeBlock* left;
  PyObject* items[kLength];
  DequeBlock* right;
};
struct Deque {
  PyObject_VAR_HEAD DequeBlock *left_block, *right_block;
  Py_ssize_t left_index, right_index, state, limit;
};
struct DequeIterator {
  PyObject_HEAD void* block;
  Py_ssize_t index;
  PyObject* deque;
  Py_ssize_t state, remaining;
};
struct DictIterator {
  PyObject_HEAD PyObject* dict;
  Py_ssize_t size, position;
  PyObject* result;
  Py_ssize_t remaining;
};
struct SetIterator {
  PyObject_HEAD PyObject* set;
  Py_ssize_t size, position, remaining;
};

Py_ssize_t index_in_slot(const PyDictKeysObject* keys, size_t slot) {
  const void* indices = keys->dk_indices;
  if (keys->dk_log2_size < 8) return static_cast<const int8_t*>(indices)[slot];
  if (keys->dk_log2_size < 16) return static_cast<const int16_t*>(indices)[slot];
  if (keys->dk_log2_size < 32) return static_cast<const int32_t*>(indices)[slot];
  return static_cast<const int64_t*>(indices)[slot];
}

bool is_member(const setentry& entry) { return entry.key && entry.hash != -1; }

Py_ssize_t cursor_at(const DequeBlock* block, Py_ssize_t index) {
  return reinterpret_cast<Py_ssize_t>(block) * DequeBlock::kLength + index;
}

const DequeBlock* block_at(Py_ssize_t cursor) {
  return reinterpret_cast<const DequeBlock*>(cursor / DequeBlock::kLength);
}

Py_ssize_t advance_in_deque(const Deque* deque, Py_ssize_t cursor, Py_ssize_t version) {
  if (deque->state != version) return 1;  // It is not the end, and no item will be found there.
  if (!deque->ob_base.ob_size || cursor == cursor_at(deque->right_block, deque->right_index)) {
    return 0;
  }
  if (!cursor) return cursor_at(deque->left_block, deque->left_index);
  return (cursor + 1) % DequeBlock::kLength ? cursor + 1 : cursor_at(block_at(cursor)->right, 0);
}

}  // namespace

FoundEntry find_in_dict(PyObject* object, const KeyTest& test) {
  auto* dict = reinterpret_cast<PyDictObject*>(object);
  PyDictKeysObject* keys = dict->ma_keys;
  const size_t mask = (size_t{1} << keys->dk_log2_size) - 1;
  size_t perturb = test.hash, slot = perturb & mask;
  for (;; perturb >>= kPerturbShift, slot = (slot * 5 + perturb + 1) & mask) {
    const Py_ssize_t index = index_in_slot(keys, slot);
    if (index == DKIX_EMPTY) return {Answer::kNo};
    if (index < 0) continue;
    PyObject *key, *value;
    if (DK_IS_UNICODE(keys)) {
      const PyDictUnicodeEntry& entry = DK_UNICODE_ENTRIES(keys)[index];
      key = entry.me_key;
      if (reinterpret_cast<PyASCIIObject*>(key)->hash != test.hash) continue;
      value = dict->ma_values ? dict->ma_values->values[index] : entry.me_value;
    } else {
      const PyDictKeyEntry& entry = DK_ENTRIES(keys)[index];
      if (entry.me_hash != test.hash) continue;
      key = entry.me_key;
      value = entry.me_value;
    }
    const Answer answer = test.matches(key);
    if (answer == Answer::kYes && !value) return {Answer::kNo};  // Other dicts share the key.
    if (answer != Answer::kNo) return {answer, key, value};
  }
}

FoundEntry find_in_set(PyObject* object, const KeyTest& test) {
  const auto* set = reinterpret_cast<PySetObject*>(object);
  const size_t mask = set->mask;
  size_t perturb = test.hash, slot = perturb & mask;
  for (;; perturb >>= kPerturbShift, slot = (slot * 5 + perturb + 1) & mask) {
    const size_t last = slot + kLinearProbes <= mask ? slot + kLinearProbes : slot;
    for (size_t next = slot; next <= last; ++next) {
      const setentry& entry = set->table[next];
      if (!entry.key) return {Answer::kNo};
      if (entry.hash != test.hash) continue;
      const Answer answer = test.matches(entry.key);
      if (answer != Answer::kNo) return {answer, entry.key};
    }
  }
}

Py_ssize_t deque_limit(PyObject* deque) { return reinterpret_cast<Deque*>(deque)->limit; }

Py_ssize_t iteration_version(PyObject* container) {
  const ObjectLock lock(container);
  if (PyDict_Check(container)) return PyDict_GET_SIZE(container);
  if (PyAnySet_CheckExact(container)) return PySet_GET_SIZE(container);
  return reinterpret_cast<Deque*>(container)->state;
}

Py_ssize_t advance_cursor(PyObject* container, Py_ssize_t cursor, Py_ssize_t version) {
  const ObjectLock lock(container);
  if (PyDict_Check(container))
    return PyDict_Next(container, &cursor, nullptr, nullptr) ? cursor : 0;
  if (!PyAnySet_CheckExact(container)) {
    return advance_in_deque(reinterpret_cast<Deque*>(container), cursor, version);
  }
  const auto* set = reinterpret_cast<PySetObject*>(container);
  while (cursor <= set->mask) {
    if (is_member(set->table[cursor++])) return cursor;
  }
  return 0;
}

Ref<> item_before(PyObject* container, Py_ssize_t cursor, Py_ssize_t version, bool value) {
  Py_ssize_t position = cursor - 1;
  if (position < 0) return {};
  const ObjectLock lock(container);
  if (PyDict_Check(container)) {
    PyObject* parts[2];
    const bool found = PyDict_Next(container, &position, &parts[0], &parts[1]);
    return retain(found && position == cursor ? parts[value] : nullptr);
  }
  if (PyAnySet_CheckExact(container)) {
    const auto* set = reinterpret_cast<PySetObject*>(container);
    const bool found = position <= set->mask && is_member(set->table[position]);
    return retain(found ? set->table[position].key : nullptr);
  }
  if (reinterpret_cast<Deque*>(container)->state != version) return {};
  return retain(block_at(cursor)->items[cursor % DequeBlock::kLength]);
}

void place_iterator(PyObject* iterator, PyObject* container, Py_ssize_t version, Py_ssize_t cursor,
                    Py_ssize_t taken) {
  const auto place = [&](auto* fields) {
    fields->size = version;
    fields->position = cursor;
    fields->remaining = version - taken;
  };
  if (PyDict_Check(container)) return place(reinterpret_cast<DictIterator*>(iterator));
  if (PyAnySet_CheckExact(container)) return place(reinterpret_cast<SetIterator*>(iterator));
  auto* fields = reinterpret_cast<DequeIterator*>(iterator);
  if (std::exchange(fields->state, version) != version) return;
  while (taken-- > 0 && steal(PyIter_Next(iterator))) {
  }
  PyErr_Clear();
}

bool drop_last_item(PyObject* list) {
  const Py_ssize_t last = PyList_GET_SIZE(list) - 1;
  // CPython gives memory back once half of it is unused, which is of no use for a short list.
  constexpr Py_ssize_t kShort = 64;
  const Py_ssize_t room = reinterpret_cast<PyListObject*>(list)->allocated;
  if (!kHasInlineAccess || (room > kShort && last < room / 2)) {
    return PyList_SetSlice(list, last, last + 1, nullptr) == 0;
  }
  PyObject* item = PyList_GET_ITEM(list, last);
  Py_SET_SIZE(reinterpret_cast<PyVarObject*>(list), last);
  Py_DECREF(item);
  return true;
}

}  // namespace guardjit
