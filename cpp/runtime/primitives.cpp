// Operations on containers and instances that run no other code. Each is called with the GIL.
//
// One that would raise, run the user's code or set off a finalizer changes nothing and declines:
// it gives null or kDeclined, with no error set, and Python then does the operation.
#include <array>

#include "cpython/layouts/object_lock.h"
#include "cpython/layouts/objects.h"
#include "heap/items.h"
#include "heap/places.h"
#include "runtime/entry_points.h"

namespace guardjit::runtime {
namespace {

constexpr Word kDeclined = -1;

Word status(bool succeeded) {
  if (!succeeded) PyErr_Clear();
  return succeeded ? 0 : kDeclined;
}

Word status(Answer answer) {
  return answer == Answer::kUnknown ? kDeclined : answer == Answer::kYes;
}

PyObject* result(Ref<> object) {
  if (!object) PyErr_Clear();
  return object.release();
}

bool wrap_index(PyObject* sequence, Word& index) {
  if (index < 0) index += Py_SIZE(sequence);
  return index >= 0 && index < Py_SIZE(sequence);
}

// Any object.

Word count_items(PyObject* container) {
  if (PyDict_Check(container)) return PyDict_Size(container);
  return PyObject_Size(container);
}

Word is_plain(PyObject* object) { return is_plain_data(object); }

Word items_equal(PyObject* left, PyObject* right) { return status(are_equal(left, right)); }

Word item_less(PyObject* left, PyObject* right) { return status(is_less(left, right)); }

Word code_point(PyObject* string, Word index) {
  if (index < 0) index += PyUnicode_GetLength(string);
  const Py_UCS4 code = PyUnicode_ReadChar(string, index);
  return code == static_cast<Py_UCS4>(-1) ? status(false) : code;
}

Word array_format(PyObject* object, PyTypeObject* array_type) {
  if (!Py_IS_TYPE(object, array_type)) return 0;
  return reinterpret_cast<Word>(reinterpret_cast<TypedArray*>(object)->format);
}

// Instances.

PyObject* load_field(PyObject* owner, PyObject* name) {
  PyObject* found = result(read_field(owner, name));
  return found ? found : retain(absent()).release();
}

Word set_field(PyObject* owner, PyObject* name, PyTypeObject* type, Word bits) {
  const Item value(type, bits);
  const Ref<> old = steal(result(read_field(owner, name)));
  if (old && !may_drop(old.get(), 1)) return kDeclined;
  const CollectorPause pause;
  return status(value.object() && PyObject_GenericSetAttr(owner, name, value.object()) == 0);
}

// The same for a field or an item that machine code has found, and that is not empty.
Word replace_at(PyObject** place, PyTypeObject* type, Word bits) {
  const Item value(type, bits);
  if (!may_drop(*place) || !value.object()) return kDeclined;
  steal(std::exchange(*place, value.reference().release()));
  return 0;
}

// Sequences.

PyObject* load_item(PyObject* sequence, Word index) {
  if (PyList_CheckExact(sequence)) return result(list_item(sequence, index));
  if (!PyTuple_Check(sequence)) return result(steal(PySequence_GetItem(sequence, index)));
  return retain(wrap_index(sequence, index) ? PyTuple_GET_ITEM(sequence, index) : nullptr)
      .release();
}

Word set_item(PyObject* sequence, Word index, PyTypeObject* type, Word bits) {
  const Item value(type, bits);
  const Ref<> old = steal(load_item(sequence, index));
  if (!old || !may_drop(old.get(), 1) || !value.object()) return kDeclined;
  if (!kHasInlineAccess || !PyList_CheckExact(sequence)) {
    return status(PySequence_SetItem(sequence, index, value.object()) == 0);
  }
  wrap_index(sequence, index);
  steal(std::exchange(PySequence_Fast_ITEMS(sequence)[index], value.reference().release()));
  return 0;
}

// One more than the index of the first equal item, or zero.
Word find_item(PyObject* sequence, PyTypeObject* type, Word bits) {
  const Item wanted(type, bits);
  Word index = 0;
  if (PyTuple_CheckExact(sequence) || (kHasInlineAccess && PyList_CheckExact(sequence))) {
    PyObject** items = PySequence_Fast_ITEMS(sequence);
    index = wanted.count_unequal({items, items + Py_SIZE(sequence)});
  }
  for (; index < Py_SIZE(sequence); ++index) {
    const Ref<> item = steal(load_item(sequence, index));
    const Answer same = item ? wanted.equals(item.get()) : Answer::kUnknown;
    if (same != Answer::kNo) return same == Answer::kYes ? index + 1 : kDeclined;
  }
  return 0;
}

Word list_append(PyObject* list, PyTypeObject* type, Word bits) {
  const Item value(type, bits);
  return status(value.object() && PyList_Append(list, value.object()) == 0);
}

Word list_insert(PyObject* list, Word index, PyTypeObject* type, Word bits) {
  const Item value(type, bits);
  return status(value.object() && PyList_Insert(list, index, value.object()) == 0);
}

Word list_extend(PyObject* list, PyObject* items) {
  return status(PyList_SetSlice(list, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, items) == 0);
}

// An item is read, and its type checked, before it is removed. Another thread may come between.
bool may_take(PyObject* found, PyObject* expected) {
  return found == expected && (is_atom(found) || !takes_finalizer_along(found));
}

Word list_remove(PyObject* list, Word index, PyObject* expected) {
  const ObjectLock lock(list);
  if (!wrap_index(list, index) || !may_take(PyList_GET_ITEM(list, index), expected)) {
    return kDeclined;
  }
  if (index == Py_SIZE(list) - 1) return status(drop_last_item(list));
  return status(PyList_SetSlice(list, index, index + 1, nullptr) == 0);
}

// `method` adds an item, and the one at `far_end` goes if the deque is full.
Word deque_push(PyObject* deque, PyObject* method, Word far_end, PyTypeObject* type, Word bits) {
  const Item value(type, bits);
  if (deque_limit(deque) == Py_SIZE(deque)) {
    const Ref<> dropped = steal(load_item(deque, far_end));
    if (!dropped || !may_drop(dropped.get(), 1)) return kDeclined;
  }
  PyObject* arguments[] = {deque, value.object()};
  return status(arguments[1] && steal(PyObject_Vectorcall(method, arguments, 2, nullptr)));
}

Word deque_pop(PyObject* deque, PyObject* method, Word end, PyObject* expected) {
  const ObjectLock lock(deque);
  if (!may_take(steal(load_item(deque, end)).get(), expected)) return kDeclined;
  return status(static_cast<bool>(steal(PyObject_Vectorcall(method, &deque, 1, nullptr))));
}

// Heaps. These make heapq's comparisons in its order, but all of them before they move an item.

Word heap_push(PyObject* list, PyTypeObject* type, Word bits) {
  const Item value(type, bits);
  if (!kHasInlineAccess || !value.object()) return kDeclined;
  Word place = Py_SIZE(list);
  for (; place > 0; place = (place - 1) / 2) {
    const Answer rises = is_less(value.object(), PyList_GET_ITEM(list, (place - 1) / 2));
    if (rises == Answer::kUnknown) return kDeclined;
    if (rises == Answer::kNo) break;
  }
  if (PyList_Append(list, value.object()) < 0) return status(false);
  PyObject** items = PySequence_Fast_ITEMS(list);
  for (Word i = Py_SIZE(list) - 1; i > place; i = (i - 1) / 2) {
    std::swap(items[i], items[(i - 1) / 2]);
  }
  return 0;
}

// The last item goes down the path of the smaller children to a leaf, and then rises again.
Word heap_pop(PyObject* list, PyObject* expected) {
  const Word size = Py_SIZE(list) - 1;
  PyObject** items = PySequence_Fast_ITEMS(list);
  if (!kHasInlineAccess || size < 0 || !may_take(items[0], expected)) return kDeclined;
  std::array<Word, 64> path;
  std::size_t depth = 0;
  path[0] = 0;
  for (Word child = 1; child < size; child = 2 * child + 1) {
    const Answer left = child + 1 < size ? is_less(items[child], items[child + 1]) : Answer::kYes;
    if (left == Answer::kUnknown) return kDeclined;
    path[++depth] = child += left == Answer::kNo;
  }
  for (; depth > 0; --depth) {
    const Answer rises = is_less(items[size], items[path[depth]]);
    if (rises == Answer::kUnknown) return kDeclined;
    if (rises == Answer::kNo) break;
  }
  std::swap(items[0], items[size]);
  for (std::size_t i = 0; i < depth; ++i) std::swap(items[path[i]], items[path[i + 1]]);
  return status(drop_last_item(list));
}

// Dicts and sets.

FoundEntry find_key(PyObject* container, const Item& key) {
  const std::optional<KeyTest> test = key.as_key();
  if (!test) return {Answer::kUnknown};
  return (PyDict_Check(container) ? find_in_dict : find_in_set)(container, *test);
}

Word has_key(PyObject* container, PyTypeObject* type, Word bits) {
  const ObjectLock lock(container);
  return status(find_key(container, Item(type, bits)).answer);
}

PyObject* dict_get(PyObject* dict, PyTypeObject* type, Word bits) {
  const ObjectLock lock(dict);
  const FoundEntry found = find_key(dict, Item(type, bits));
  if (found.answer == Answer::kUnknown) return nullptr;
  return retain(found.value ? found.value : absent()).release();
}

Word dict_set(PyObject* dict, PyTypeObject* key_type, Word key_bits, PyTypeObject* type,
              Word bits) {
  const Item key(key_type, key_bits), value(type, bits);
  const ObjectLock lock(dict);
  const FoundEntry found = find_key(dict, key);
  if (found.value && found.answer == Answer::kYes && value.overwrite(found.value)) return 0;
  if (found.answer == Answer::kUnknown || (found.value && !may_drop(found.value))) return kDeclined;
  const Ref<> held = found.key ? retain(found.key) : key.reference();
  return status(held && value.object() && PyDict_SetItem(dict, held.get(), value.object()) == 0);
}

Word dict_remove(PyObject* dict, PyTypeObject* type, Word bits, PyObject* expected) {
  const ObjectLock lock(dict);
  const FoundEntry found = find_key(dict, Item(type, bits));
  if (found.answer != Answer::kYes || !may_take(found.value, expected) || !may_drop(found.key)) {
    return kDeclined;
  }
  return status(PyDict_DelItem(dict, retain(found.key).get()) == 0);
}

Word set_add(PyObject* set, PyTypeObject* type, Word bits) {
  const Item key(type, bits);
  const ObjectLock lock(set);
  const Answer is_there = find_key(set, key).answer;
  if (is_there != Answer::kNo) return status(is_there);
  return status(key.object() && PySet_Add(set, key.object()) == 0);
}

Word set_discard(PyObject* set, PyTypeObject* type, Word bits) {
  const ObjectLock lock(set);
  const FoundEntry found = find_key(set, Item(type, bits));
  if (found.answer != Answer::kYes) return status(found.answer);
  return status(may_drop(found.key) && PySet_Discard(set, retain(found.key).get()) >= 0);
}

PyObject* load_entry(PyObject* container, Word cursor, Word version, Word value) {
  return item_before(container, cursor, version, value).release();
}

}  // namespace

std::span<const EntryPoint> primitives() {
  static const EntryPoint table[] = {
      named("count_items", count_items),
      named("is_plain", is_plain),
      named("items_equal", items_equal),
      named("item_less", item_less),
      named("code_point", code_point),
      named("array_format", array_format),
      named("load_field", load_field),
      named("set_field", set_field),
      named("replace_at", replace_at),
      named("load_item", load_item),
      named("set_item", set_item),
      named("find_item", find_item),
      named("list_append", list_append),
      named("list_insert", list_insert),
      named("list_extend", list_extend),
      named("list_remove", list_remove),
      named("deque_push", deque_push),
      named("deque_pop", deque_pop),
      named("heap_push", heap_push),
      named("heap_pop", heap_pop),
      named("has_key", has_key),
      named("dict_get", dict_get),
      named("dict_set", dict_set),
      named("dict_remove", dict_remove),
      named("set_add", set_add),
      named("set_discard", set_discard),
      named("iteration_version", iteration_version),
      named("advance_cursor", advance_cursor),
      named("load_entry", load_entry),
  };
  return table;
}

}  // namespace guardjit::runtime
