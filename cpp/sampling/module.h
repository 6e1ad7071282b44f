// The Python bindings of the sampler. python/guardjit/_cache.pyi documents them.
#pragma once

#include <pybind11/pybind11.h>

namespace guardjit {

void bind_sampling(pybind11::module_& module);

}  // namespace guardjit
