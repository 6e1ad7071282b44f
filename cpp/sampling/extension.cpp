// The extension `guardjit._cache`: the cache, and on top of it the exits of compiled code and the
// sampler.
#include "cache/module.h"
#include "cpython/main_interpreter.h"
#include "resume/resume.h"
#include "sampling/module.h"

PYBIND11_MODULE(_cache_bindings, module, pybind11::mod_gil_not_used()) {
  if (!guardjit::in_main_interpreter()) throw pybind11::import_error(guardjit::kNoSubinterpreters);
  guardjit::bind_cache(module);
  if (!guardjit::add_resume_types(module.ptr())) throw pybind11::error_already_set();
  guardjit::bind_sampling(module);
}

// pybind11's own entry point would deadlock in a subinterpreter of CPython 3.11. From 3.13 on, this
// function always runs in the main interpreter, so the module's body checks as well.
PyMODINIT_FUNC PyInit__cache() {
  if (guardjit::in_main_interpreter()) return PyInit__cache_bindings();
  PyErr_SetString(PyExc_ImportError, guardjit::kNoSubinterpreters);
  return nullptr;
}
