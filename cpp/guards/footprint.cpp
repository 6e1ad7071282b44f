#include "guards/footprint.h"

#include "cpython/layouts/attributes.h"
#include "cpython/layouts/dict_lookup.h"

namespace guardjit {

bool Footprint::add(const Step& step, const RefStack& objects) {
  const size_t before = words_.size();
  const OpInfo& op = info(step.op);
  bool decided = false;
  if (op.first == Bank::kObject && op.result == Bank::kNone) {
    decided = check(step, objects[step.first]);
  } else if (op.first == Bank::kObject && op.result == Bank::kObject) {
    decided = read(step, objects[step.first]) == (step.absent ? nullptr : objects[step.result]);
  }
  for (; !decided && words_.size() > before; words_.pop_back()) places_.erase(words_.back().place);
  return decided;
}

void Footprint::watch(const void* address) {
  const uintptr_t aligned = reinterpret_cast<uintptr_t>(address) & ~(sizeof(uintptr_t) - 1);
  const auto* place = reinterpret_cast<const uintptr_t*>(aligned);
  if (places_.insert(place).second) words_.push_back({place, *place});
}

bool Footprint::watch_version(PyTypeObject* type) {
  watch(&type->tp_version_tag);
  return type_version(type) != 0;
}

bool Footprint::has_type(PyObject* object, PyTypeObject* type) {
  watch(&object->ob_type);
  return Py_IS_TYPE(object, type);
}

bool Footprint::is_referent(PyObject* weak, PyObject* object) {
  watch(&reinterpret_cast<PyWeakReference*>(weak)->wr_object);
  return refers_to(weak, object);
}

PyObject* Footprint::field(PyObject* const& field) {
  watch(&field);
  return field;
}

// A step owns its constant, so no other object can come to have that address.
bool Footprint::check(const Step& step, PyObject* object) {
  PyObject* constant = step.constant;
  switch (step.op) {
    case Op::kIs:
      return object == constant;
    case Op::kIsReferent:
      return is_referent(constant, object);
    case Op::kValue:
      return PyWeakref_CheckRefExact(constant) ? is_referent(constant, object) : object == constant;
    case Op::kTypeIs:
      return has_type(object, reinterpret_cast<PyTypeObject*>(constant));
    case Op::kTypeIsReferent:
      watch(&object->ob_type);
      return is_referent(constant, reinterpret_cast<PyObject*>(Py_TYPE(object)));
    default:
      return false;
  }
}

Footprint::Found Footprint::read(const Step& step, PyObject* object) {
  watch(&object->ob_type);
  switch (step.op) {
    case Op::kType:
      return reinterpret_cast<PyObject*>(Py_TYPE(object));
    case Op::kAttribute:
    case Op::kOwnAttribute:
      return read_attribute(step, object);
    case Op::kTypeAttribute:
      return read_from_class(step, object);
    case Op::kItem:
    case Op::kStoredItem:
      return read_item(step, object);
    case Op::kContents:
      if (!PyCell_Check(object)) return {};
      return field(reinterpret_cast<PyCellObject*>(object)->ob_ref);
    default:
      if (!PyFunction_Check(object)) return {};
      return read_from_function(step, reinterpret_cast<PyFunctionObject*>(object));
  }
}

Footprint::Found Footprint::read_from_function(const Step& step, PyFunctionObject* function) {
  auto or_none = [](PyObject* found) { return found ? found : Py_None; };
  switch (step.op) {
    case Op::kCode:
      return field(function->func_code);
    case Op::kDefaults:
      return or_none(field(function->func_defaults));
    case Op::kKwDefaults:
      return or_none(field(function->func_kwdefaults));
    case Op::kGlobals:
      return field(function->func_globals);
    case Op::kClosureCell: {
      auto* cells = reinterpret_cast<PyTupleObject*>(field(function->func_closure));
      if (!cells || step.number < 0 || step.number >= Py_SIZE(cells)) return {};
      watch(&cells->ob_base.ob_size);
      return field(cells->ob_item[step.number]);
    }
    case Op::kGlobal:
      for (PyObject* const* scope : {&function->func_globals, &function->func_builtins}) {
        if (!has_type(field(*scope), &PyDict_Type)) return {};
        if (const Found found = read_from_dict(step, *scope); found != nullptr) return found;
      }
      return nullptr;
    default:
      return {};
  }
}

Footprint::Found Footprint::read_attribute(const Step& step, PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (!watch_version(type)) return {};
  const Location location = step.cache.location(type);
  if (location == Location::kUnknown || location == Location::kElsewhere) return {};
  PyObject* value = nullptr;
  if (location == Location::kClass) {
    value = read_from_class(step, object).value_or(nullptr);
    if (value && is_descriptor(value) && !PyFunction_Check(value)) return {};
  } else {
    const bool type_has_one = location == Location::kInstanceOrType;
    PyObject* inherited = type_has_one ? type_attribute(type, step.constant).get() : nullptr;
    if (inherited && is_descriptor(inherited)) return {};
    const auto place = place_of_attribute(object, step.constant, [&](auto* at) { watch(at); });
    if (!place) return {};
    value = place->value;
    if (place->dict && !find_name(place->dict, step.constant, step.hash, value, *this)) return {};
    if (value && is_lazy(value)) return {};
    if (value == nullptr) value = inherited;
  }
  // A module may yet make up an attribute that is missing.
  return value || step.op == Op::kOwnAttribute ? value : Found();
}

// Only a module, or an instance of a class that can change, can turn into one.
bool Footprint::is_descriptor(PyObject* value) {
  if (!PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_IMMUTABLETYPE) || PyModule_Check(value)) {
    watch(&value->ob_type);
    watch(&Py_TYPE(value)->tp_descr_get);
  }
  return Py_TYPE(value)->tp_descr_get != nullptr;
}

bool Footprint::is_lazy(PyObject* value) {
  if (kHasLazyImports) watch(&value->ob_type);
  return is_lazy_import(value);
}

Footprint::Found Footprint::read_from_class(const Step& step, PyObject* object) {
  auto* type = reinterpret_cast<PyTypeObject*>(object);
  if (!PyType_Check(object) || !watch_version(Py_TYPE(object)) || !watch_version(type)) return {};
  return type_attribute(type, step.constant).get();
}

Footprint::Found Footprint::read_item(const Step& step, PyObject* container) {
  PyObject* key = step.constant;
  if (PyDict_CheckExact(container) && PyUnicode_CheckExact(key)) {
    return read_from_dict(step, container);
  }
  int64_t index = 0;
  const bool is_list = PyList_CheckExact(container);
  if (!is_list && !PyTuple_CheckExact(container)) return {};
  if (!PyLong_CheckExact(key) || !read_small_int(key, index)) return {};
  watch(&reinterpret_cast<PyVarObject*>(container)->ob_size);
  if (index < 0) index += Py_SIZE(container);
  if (index < 0 || index >= Py_SIZE(container)) return nullptr;
  if (is_list) watch(&reinterpret_cast<PyListObject*>(container)->ob_item);
  return field(PySequence_Fast_ITEMS(container)[index]);
}

Footprint::Found Footprint::read_from_dict(const Step& step, PyObject* dict) {
  PyObject* value = nullptr;
  if (!find_name(dict, step.constant, step.hash, value, *this)) return {};
  return value && is_lazy(value) ? Found() : value;
}

}  // namespace guardjit
