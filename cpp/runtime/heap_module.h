// What the compiler needs to know of Python's objects, and what materialisations call.
#pragma once

#include <pybind11/pybind11.h>

namespace guardjit::runtime {

void define_heap_functions(pybind11::module_& module);

}  // namespace guardjit::runtime
