// Binds the arguments of a call to a function's parameters, as the interpreter would.
#pragma once

#include "cpython/code_objects.h"
#include "ownership/ref_stack.h"

namespace guardjit {

// The arguments of a vectorcall.
struct Passed {
  PyObject* const* values;
  size_t positional;
  PyObject* keywords;  // A tuple of names, or null.
};

// Whether the arguments are the bound parameters just as they stand.
inline bool is_bound_already(Borrowed<PyCodeObject> code, const Passed& passed) {
  return passed.keywords == nullptr &&
         passed.positional == static_cast<size_t>(code->co_argcount) &&
         code->co_kwonlyargcount == 0 && !(code->co_flags & (CO_VARARGS | CO_VARKEYWORDS));
}

// For a call that passes every parameter, some by keyword: puts them in order, still borrowed.
// False for any other call, and for one that does not fit in `ordered`.
inline bool reorder_arguments(Borrowed<PyCodeObject> code, const Passed& passed,
                              std::span<PyObject*> ordered) {
  if (passed.keywords == nullptr || (code->co_flags & (CO_VARARGS | CO_VARKEYWORDS))) return false;
  const auto named = static_cast<size_t>(PyTuple_GET_SIZE(passed.keywords));
  const size_t count = passed.positional + named;
  if (count != parameter_count(code) || count > ordered.size() ||
      passed.positional > static_cast<size_t>(code->co_argcount) ||
      passed.positional < static_cast<size_t>(code->co_posonlyargcount)) {
    return false;
  }
  copy_pointers({passed.values, passed.positional}, ordered.data());
  // As many names as parameters are left, so if each of those is named, none is named twice.
  for (size_t i = passed.positional; i < count; ++i) {
    size_t at = 0;
    while (PyTuple_GET_ITEM(passed.keywords, at) != parameter_name(code, i)) {
      if (++at == named) return false;
    }
    ordered[i] = passed.values[passed.positional + at];
  }
  return true;
}

// Pushes every parameter. False with no error set means that the call does not fit the signature;
// the function itself then gives the right message.
bool bind_arguments(Borrowed<PyFunctionObject> function, Borrowed<PyCodeObject> code,
                    const Passed& passed, RefStack& bound);

}  // namespace guardjit
