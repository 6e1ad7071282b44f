// Binds the arguments of a call to a function's parameters, as the interpreter would.
#pragma once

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

// Pushes every parameter. False with no error set means that the call does not fit the signature;
// the function itself then gives the right message.
bool bind_arguments(Borrowed<PyFunctionObject> function, Borrowed<PyCodeObject> code,
                    const Passed& passed, RefStack& bound);

}  // namespace guardjit
