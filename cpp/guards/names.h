// Reads of attributes and globals, which most guards begin with. The usual cases are inline.
#pragma once

#include "cpython/layouts/dict_lookup.h"
#include "guards/step.h"

namespace guardjit {

Ref<> read_attribute_in_full(const Step& step, Borrowed<> object);
Ref<> read_own_attribute_in_full(const Step& step, Borrowed<> object);
Ref<> read_global_in_full(Borrowed<PyFunctionObject> function, Borrowed<> name);

[[gnu::always_inline]] inline Ref<> read_type_attribute(const Step& step, PyTypeObject* type) {
  if constexpr (kFreeThreaded) return type_attribute(type, step.constant);
  // The type's dict keeps the value alive, as it does for CPython's own caches.
  return retain(
      step.cache.of_type(type, [&] { return type_attribute(type, step.constant).get(); }));
}

[[gnu::always_inline]] inline Ref<> read_attribute(const Step& step, Borrowed<> object) {
  const Location location = step.cache.location(Py_TYPE(object.get()));
  if (location == Location::kFixedDict) {
    Ref<> value = fixed_dict_item(object, step.constant, step.hash);
    if (value ? !is_lazy_import(value) : PyErr_Occurred() != nullptr) return value;
  } else if (location == Location::kClass) {
    Ref<> value = read_type_attribute(step, reinterpret_cast<PyTypeObject*>(object.get()));
    if (value && (!Py_TYPE(value.get())->tp_descr_get || PyFunction_Check(value.get()))) {
      return value;
    }
  }
  return read_attribute_in_full(step, object);
}

[[gnu::always_inline]] inline Ref<> read_own_attribute(const Step& step, Borrowed<> object) {
  if (step.cache.location(Py_TYPE(object.get())) == Location::kFixedDict) {
    return fixed_dict_item(object, step.constant, step.hash);
  }
  return read_own_attribute_in_full(step, object);
}

[[gnu::always_inline]] inline Ref<> read_global(const Step& step, Borrowed<> object) {
  if (!PyFunction_Check(object.get())) return {};
  auto* function = reinterpret_cast<PyFunctionObject*>(object.get());
  if (!PyDict_CheckExact(function->func_globals) || !PyDict_CheckExact(function->func_builtins)) {
    return read_global_in_full(function, step.constant);
  }
  if (Ref<> value = named_item(function->func_globals, step.constant, step.hash)) [[likely]] {
    return is_lazy_import(value) ? Ref<>() : std::move(value);
  }
  return PyErr_Occurred() ? Ref<>() : named_item(function->func_builtins, step.constant, step.hash);
}

}  // namespace guardjit
