#include "guards/names.h"

#include "cpython/layouts/attributes.h"
#include "guards/reads.h"

namespace guardjit {
namespace {

Location own_location(PyTypeObject* type) {
  return has_fixed_dict(type) ? Location::kFixedDict : Location::kInstance;
}

// A module looks where any object does, before it tries its `__getattr__`.
Location locate(PyTypeObject* type, Borrowed<> name) {
  const bool inherited = bool(type_attribute(type, name));
  const getattrofunc get = type->tp_getattro;
  if (PyType_FastSubclass(type, Py_TPFLAGS_TYPE_SUBCLASS)) {
    return get == PyType_Type.tp_getattro && !inherited ? Location::kClass : Location::kElsewhere;
  }
  if (get != PyObject_GenericGetAttr && get != PyModule_Type.tp_getattro) {
    return Location::kElsewhere;
  }
  return inherited ? Location::kInstanceOrType : own_location(type);
}

// Null if it is not there as a plain value.
Ref<> plain_attribute(const Step& step, Borrowed<> object, bool type_has_one) {
  Ref<> inherited = type_has_one ? read_type_attribute(step, Py_TYPE(object.get())) : Ref<>();
  if (inherited && Py_TYPE(inherited.get())->tp_descr_get) return {};
  if (Ref<> own = instance_attribute(object, step.constant)) {
    return is_lazy_import(own) ? Ref<>() : std::move(own);
  }
  return PyErr_Occurred() ? Ref<>() : std::move(inherited);
}

}  // namespace

Ref<> read_attribute_in_full(const Step& step, Borrowed<> object) {
  PyTypeObject* type = Py_TYPE(object.get());
  const Location location = step.cache.location(type);
  if (location == Location::kUnknown) {
    const unsigned version = type_version(type);
    step.cache.set_location(version, locate(type, step.constant));
  } else if (location == Location::kInstance || location == Location::kInstanceOrType) {
    Ref<> value = plain_attribute(step, object, location == Location::kInstanceOrType);
    if (value || PyErr_Occurred()) return value;
  }
  return steal(PyObject_GetAttr(object, step.constant));
}

Ref<> read_own_attribute_in_full(const Step& step, Borrowed<> object) {
  PyTypeObject* type = Py_TYPE(object.get());
  if (step.cache.location(type) == Location::kUnknown) {
    const unsigned version = type_version(type);
    const Ref<> inherited = read_type_attribute(step, type);
    if (inherited && Py_IS_TYPE(inherited.get(), &PyMemberDescr_Type)) {
      return steal(PyMemberDescr_Type.tp_descr_get(inherited.get(), object, nullptr));
    }
    step.cache.set_location(version, own_location(type));
  }
  return instance_attribute(object, step.constant);
}

Ref<> read_global_in_full(Borrowed<PyFunctionObject> function, Borrowed<> name) {
  Ref<> value = read_item(function->func_globals, name);
  if (value) return is_lazy_import(value) ? Ref<>() : std::move(value);
  if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_KeyError)) return {};
  PyErr_Clear();
  return read_item(function->func_builtins, name);
}

}  // namespace guardjit
