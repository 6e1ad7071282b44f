// The cache's part of the extension `guardjit._cache`.
#pragma once

#include <pybind11/pybind11.h>

namespace guardjit {

void bind_cache(pybind11::module_& module);

}  // namespace guardjit
