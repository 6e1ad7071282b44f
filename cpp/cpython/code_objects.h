// Code objects: their parameters, and the slot in which each carries our state.
#pragma once

#include "ownership/ref.h"

namespace guardjit {

// Positional, keyword-only, *args and **kwargs parameters: the first locals of a frame.
inline size_t parameter_count(Borrowed<PyCodeObject> code) {
  return static_cast<size_t>(code->co_argcount + code->co_kwonlyargcount) +
         ((code->co_flags & CO_VARARGS) != 0) + ((code->co_flags & CO_VARKEYWORDS) != 0);
}

inline PyObject* parameter_name(Borrowed<PyCodeObject> code, size_t index) {
  return PyTuple_GET_ITEM(code->co_localsplusnames, index);
}

// Reserves our slot of co_extra. `release` is called as a code object dies, possibly with null.
bool reserve_code_slot(void (*release)(void*));

void* code_slot(Borrowed<PyCodeObject> code);

// Fills the slot if it is empty. Returns what it holds afterwards, or null with an error set.
void* fill_code_slot(Borrowed<PyCodeObject> code, void* value);

}  // namespace guardjit
