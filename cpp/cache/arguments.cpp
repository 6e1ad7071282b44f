#include "cache/arguments.h"

#include <algorithm>
#include <optional>

#include "cpython/code_objects.h"
#include "cpython/layouts/objects.h"

namespace guardjit {
namespace {

size_t named_count(Borrowed<PyCodeObject> code) {
  return static_cast<size_t>(code->co_argcount + code->co_kwonlyargcount);
}

// Names are nearly always interned, so addresses are tried first.
std::optional<size_t> parameter_named(Borrowed<PyCodeObject> code, PyObject* name) {
  const auto first = static_cast<size_t>(code->co_posonlyargcount);
  const size_t end = named_count(code);
  for (size_t i = first; i < end; ++i) {
    if (parameter_name(code, i) == name) return i;
  }
  for (size_t i = first; i < end; ++i) {
    if (PyUnicode_Compare(parameter_name(code, i), name) == 0) return i;
  }
  return {};
}

bool push_surplus(const Passed& passed, size_t taken, RefStack& bound) {
  Ref<> surplus = steal(PyTuple_New(static_cast<Py_ssize_t>(passed.positional - taken)));
  if (!surplus) return false;
  for (size_t i = taken; i < passed.positional; ++i) {
    PyTuple_SET_ITEM(surplus.get(), i - taken, retain(passed.values[i]).release());
  }
  bound.push(std::move(surplus));
  return true;
}

bool bind_keywords(Borrowed<PyCodeObject> code, const Passed& passed, RefStack& bound) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(passed.keywords); ++i) {
    PyObject* name = PyTuple_GET_ITEM(passed.keywords, i);
    PyObject* value = passed.values[passed.positional + static_cast<size_t>(i)];
    if (!PyUnicode_Check(name)) return false;
    if (const std::optional<size_t> index = parameter_named(code, name)) {
      if (bound[*index] != nullptr) return false;
      bound.fill(*index, retain(value));
    } else if (!(code->co_flags & CO_VARKEYWORDS) ||
               PyDict_SetItem(bound[bound.size() - 1], name, value) < 0) {
      return false;
    }
  }
  return true;
}

Ref<> default_value(Borrowed<PyFunctionObject> function, Borrowed<PyCodeObject> code,
                    size_t index) {
  const Py_ssize_t from_end = code->co_argcount - static_cast<Py_ssize_t>(index);
  if (from_end <= 0) {
    const Ref<> by_name = retain(function->func_kwdefaults);
    return by_name ? dict_item(by_name, parameter_name(code, index)) : Ref<>();
  }
  PyObject* defaults = function->func_defaults;
  if (defaults == nullptr || from_end > PyTuple_GET_SIZE(defaults)) return {};
  return retain(PyTuple_GET_ITEM(defaults, PyTuple_GET_SIZE(defaults) - from_end));
}

}  // namespace

[[gnu::flatten]] bool bind_arguments(Borrowed<PyFunctionObject> function,
                                     Borrowed<PyCodeObject> code, const Passed& passed,
                                     RefStack& bound) {
  const size_t named = named_count(code);
  const size_t taken = std::min(passed.positional, static_cast<size_t>(code->co_argcount));
  for (size_t i = 0; i < named; ++i) bound.push(i < taken ? retain(passed.values[i]) : Ref<>());
  if (code->co_flags & CO_VARARGS) {
    if (!push_surplus(passed, taken, bound)) return false;
  } else if (passed.positional > taken) {
    return false;
  }
  if (code->co_flags & CO_VARKEYWORDS) {
    bound.push(steal(PyDict_New()));
    if (bound[bound.size() - 1] == nullptr) return false;
  }
  if (passed.keywords && !bind_keywords(code, passed, bound)) return false;
  for (size_t i = taken; i < named; ++i) {
    if (bound[i] == nullptr) bound.fill(i, default_value(function, code, i));
    if (bound[i] == nullptr) return false;
  }
  return true;
}

}  // namespace guardjit
