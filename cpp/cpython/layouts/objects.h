// Reads of CPython's objects that are the same on every version and safe without a GIL.
// Unless it says otherwise, each gives null with no error set when there is nothing to read.
#pragma once

#include "ownership/ref.h"
#include "ownership/shared.h"

#if PY_VERSION_HEX >= 0x030F0000
extern "C" {
PyAPI_DATA(PyTypeObject) PyLazyImport_Type;  // Exported, but declared in an internal header.
}
#endif

namespace guardjit {

inline Ref<> dict_item(Borrowed<> dict, Borrowed<> key) {
#if PY_VERSION_HEX >= 0x030D0000
  PyObject* value;
  PyDict_GetItemRef(dict, key, &value);
  return steal(value);
#else
  return retain(PyDict_GetItemWithError(dict, key));
#endif
}

// The index may be negative.
inline Ref<> list_item(Borrowed<> list, Py_ssize_t index) {
  const Py_ssize_t size = PyList_GET_SIZE(list.get());
  if (index < 0) index += size;
  if (index < 0 || index >= size) return {};
#ifdef Py_GIL_DISABLED
  return steal(PyList_GetItemRef(list, index));
#else
  return retain(PyList_GET_ITEM(list.get(), index));
#endif
}

inline Ref<> cell_contents(Borrowed<> cell) {
#ifdef Py_GIL_DISABLED
  return steal(PyCell_Get(cell));
#else
  return retain(PyCell_GET(cell.get()));
#endif
}

// What the method resolution order holds under `name`, with no descriptor run.
inline Ref<> type_attribute(PyTypeObject* type, Borrowed<> name) {
#if PY_VERSION_HEX >= 0x030D0000
  return steal(_PyType_LookupRef(type, name));
#else
  return retain(_PyType_Lookup(type, name));
#endif
}

// A number that changes whenever the type or a base does; 0 if there is none.
inline unsigned type_version(PyTypeObject* type) {
#if PY_VERSION_HEX < 0x030D0000
  if (!PyType_HasFeature(type, Py_TPFLAGS_VALID_VERSION_TAG)) return 0;
#endif
  return __atomic_load_n(&type->tp_version_tag, __ATOMIC_RELAXED);
}

inline constexpr bool kHasLazyImports = PY_VERSION_HEX >= 0x030F0000;

// Whether a global is only the promise of an import, which the interpreter has yet to run.
inline bool is_lazy_import([[maybe_unused]] Borrowed<> value) {
#if PY_VERSION_HEX >= 0x030F0000
  return Py_IS_TYPE(value.get(), &PyLazyImport_Type);
#else
  return false;
#endif
}

// Whether `weak` refers to `object`, which the caller keeps alive. A reference is cleared before
// its referent's memory is freed, so a new object at an old address never passes.
inline bool refers_to(Borrowed<> weak, Borrowed<> object) {
  PyObject** referent = &reinterpret_cast<PyWeakReference*>(weak.get())->wr_object;
  return __atomic_load_n(referent, __ATOMIC_RELAXED) == object.get() && object.get() != Py_None;
}

inline bool is_cleared(Borrowed<> weak) {
  PyObject** referent = &reinterpret_cast<PyWeakReference*>(weak.get())->wr_object;
  return __atomic_load_n(referent, __ATOMIC_RELAXED) == Py_None;
}

inline Ref<> referent(Borrowed<> weak) {
#if PY_VERSION_HEX >= 0x030D0000
  PyObject* object;
  PyWeakref_GetRef(weak, &object);
  return steal(object);
#else
  PyObject* object = PyWeakref_GET_OBJECT(weak.get());
  return object == Py_None ? Ref<>() : retain(object);
#endif
}

// Reads an int of at most one digit, as most are.
inline bool read_small_int(Borrowed<> object, int64_t& value) {
  auto* number = reinterpret_cast<PyLongObject*>(object.get());
#if PY_VERSION_HEX >= 0x030C0000
  if (!PyUnstable_Long_IsCompact(number)) return false;
  value = PyUnstable_Long_CompactValue(number);
#else
  const Py_ssize_t sign = Py_SIZE(number);
  if (sign < -1 || sign > 1) return false;
  value = sign == 0 ? 0 : sign * static_cast<int64_t>(number->ob_digit[0]);
#endif
  return true;
}

// Whether `dict` has `count` keys and `accepts(position, key)` holds for each.
template <typename Predicate>
bool all_keys(Borrowed<> dict, Py_ssize_t count, Predicate accepts) {
  Py_ssize_t cursor = 0, position = 0;
  PyObject* key;
  bool accepted = true;
#ifdef Py_GIL_DISABLED
  Py_BEGIN_CRITICAL_SECTION(dict.get());
#endif
  while (accepted && PyDict_Next(dict, &cursor, &key, nullptr)) {
    accepted = position < count && accepts(position++, retain(key));
  }
#ifdef Py_GIL_DISABLED
  Py_END_CRITICAL_SECTION();
#endif
  return accepted && position == count;
}

// How to call `callable`. A Python function is entered directly: its results need no checking.
inline vectorcallfunc vectorcall_of(Borrowed<> callable) {
  if (!PyFunction_Check(callable.get())) return PyObject_Vectorcall;
  return reinterpret_cast<PyFunctionObject*>(callable.get())->vectorcall;
}

inline bool is_finalizing() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsFinalizing();
#else
  return _Py_IsFinalizing();
#endif
}

}  // namespace guardjit
