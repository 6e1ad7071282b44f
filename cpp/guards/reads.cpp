#include "guards/reads.h"

#include "cpython/layouts/attributes.h"
#include "cpython/layouts/objects.h"
#include "guards/arrays.h"
#include "guards/evaluator.h"
#include "guards/names.h"
#include "guards/tensors.h"

namespace guardjit {
namespace {

Ref<> tuple_item(Borrowed<> tuple, int64_t index) {
  const Py_ssize_t size = PyTuple_GET_SIZE(tuple.get());
  if (index < 0) index += size;
  return index >= 0 && index < size ? retain(PyTuple_GET_ITEM(tuple.get(), index)) : Ref<>();
}

Ref<> read_from_function(const Step& step, Borrowed<> object) {
  if (!PyFunction_Check(object.get())) return {};
  auto* function = reinterpret_cast<PyFunctionObject*>(object.get());
  auto or_none = [](PyObject* field) { return retain(field ? field : Py_None); };
  switch (step.op) {
    case Op::kCode:
      return retain(function->func_code);
    case Op::kDefaults:
      return or_none(function->func_defaults);
    case Op::kKwDefaults:
      return or_none(function->func_kwdefaults);
    case Op::kGlobals:
      return retain(function->func_globals);
    default:
      return function->func_closure ? tuple_item(function->func_closure, step.number) : Ref<>();
  }
}

std::optional<int64_t> to_integer(Borrowed<> object) {
  int64_t value;
  if (PyLong_Check(object.get()) && read_small_int(object, value)) return value;
  value = PyLong_AsLongLong(object);
  if (value == -1 && PyErr_Occurred()) return {};
  return value;
}

std::optional<int64_t> stored_length(PyObject* object) {
  if (PyTuple_Check(object)) return PyTuple_GET_SIZE(object);
  if (PyList_Check(object)) return PyList_GET_SIZE(object);
  if (PyDict_Check(object)) return PyDict_Size(object);
  if (PyUnicode_Check(object)) return PyUnicode_GetLength(object);
  if (PyBytes_Check(object)) return PyBytes_GET_SIZE(object);
  if (PyAnySet_Check(object)) return PySet_Size(object);
  return {};
}

int64_t address_of(PyArrayObject* array) { return reinterpret_cast<intptr_t>(PyArray_DATA(array)); }

std::optional<int64_t> read_extent(const Step& step, Borrowed<> object, LastExport* last) {
  const bool size = step.op == Op::kSize;
  if (PyArrayObject* array = as_exact_array(object)) {
    const int64_t axis = step.number < 0 ? step.number + PyArray_NDIM(array) : step.number;
    if (axis < 0 || axis >= PyArray_NDIM(array)) return {};
    return (size ? PyArray_DIMS(array) : PyArray_STRIDES(array))[axis];
  }
  if (const std::optional<int64_t> extent = tensor_integer(step, object, last)) return extent;
  // A tensor that cannot be exported, such as a sparse one, still has a shape.
  if (PyErr_Occurred() && (!size || verdict_of_failure() == Verdict::kError)) return {};
  Ref<> extents = steal(PyObject_GetAttr(object, step.constant));
  if (!extents) return {};
  Ref<> extent = steal(PySequence_GetItem(extents.get(), step.number));
  return extent ? to_integer(extent) : std::nullopt;
}

}  // namespace

Ref<> read_stored_item(Borrowed<> container, Borrowed<> key) {
  if (PyDict_Check(container.get())) return dict_item(container, key);
  const std::optional<int64_t> index = to_integer(key);
  if (index && PyTuple_Check(container.get())) return tuple_item(container, *index);
  if (index && PyList_Check(container.get())) return list_item(container, *index);
  return {};
}

Ref<> read_item(Borrowed<> container, Borrowed<> key) {
  PyObject* object = container;
  const bool sequence = PyList_CheckExact(object) || PyTuple_CheckExact(object);
  if (PyDict_CheckExact(object) || (sequence && PyLong_CheckExact(key.get()))) {
    return read_stored_item(container, key);
  }
  return steal(PyObject_GetItem(container, key));
}

Ref<> read_object(const Step& step, Borrowed<> first, Borrowed<> second) {
  PyObject* object = first;
  switch (step.op) {
    case Op::kConstant:
      return retain(step.constant.get());
    case Op::kReferent:
      return referent(step.constant);
    case Op::kAttribute:
      return read_attribute(step, object);
    case Op::kOwnAttribute:
      return read_own_attribute(step, object);
    case Op::kTypeAttribute:
      if (!PyType_Check(object)) return {};
      return read_type_attribute(step, reinterpret_cast<PyTypeObject*>(object));
    case Op::kItem:
      return read_item(object, step.constant);
    case Op::kItemAt:
      return read_item(object, second);
    case Op::kStoredItem:
      return read_stored_item(object, step.constant);
    case Op::kStoredItemAt:
      return read_stored_item(object, second);
    case Op::kGlobal:
      return read_global(step, object);
    case Op::kType:
      return retain(reinterpret_cast<PyObject*>(Py_TYPE(object)));
    case Op::kStorage:
      return attribute_storage(object);
    case Op::kContents:
      return PyCell_Check(object) ? cell_contents(object) : Ref<>();
    case Op::kMethodSelf:
      return PyMethod_Check(object) ? retain(PyMethod_GET_SELF(object)) : Ref<>();
    case Op::kMethodFunction:
      return PyMethod_Check(object) ? retain(PyMethod_GET_FUNCTION(object)) : Ref<>();
    case Op::kApply:
      return steal(PyObject_CallOneArg(step.constant, object));
    case Op::kApplyToAll:
      return steal(PyObject_CallObject(step.constant, object));
    default:
      return read_from_function(step, object);
  }
}

std::optional<int64_t> read_integer(const Step& step, Borrowed<> object, LastExport* last) {
  switch (step.op) {
    case Op::kInteger:
      return to_integer(object);
    case Op::kStoredLength:
      return stored_length(object);
    case Op::kLength: {
      const Py_ssize_t length = PyObject_Length(object);
      return length < 0 ? std::nullopt : std::optional<int64_t>(length);
    }
    case Op::kAddress:
      if (PyArrayObject* array = as_exact_array(object)) return address_of(array);
      if (const std::optional<int64_t> address = tensor_integer(step, object, last)) return address;
      if (PyArrayObject* derived = as_array(object)) return address_of(derived);
      return {};
    default:
      return read_extent(step, object, last);
  }
}

std::optional<bool> read_writeable(const Step& step, Borrowed<> object) {
  if (PyArrayObject* array = as_array(object)) return PyArray_CHKFLAGS(array, NPY_ARRAY_WRITEABLE);
  return tensor_is_writeable(step, object);
}

bool error_means_absent(const Step& step) {
  if (!PyErr_Occurred()) return true;
  const bool attribute = step.op == Op::kAttribute || step.op == Op::kOwnAttribute;
  return PyErr_ExceptionMatches(attribute ? PyExc_AttributeError : PyExc_LookupError);
}

}  // namespace guardjit
