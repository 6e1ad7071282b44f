// Checks of the arguments themselves, which read nothing and run no Python. A program of these
// alone needs no registers, and nothing can die while it runs.
#pragma once

#include <span>

#include "cpython/layouts/objects.h"
#include "guards/arrays.h"
#include "guards/environment.h"
#include "guards/step.h"

namespace guardjit {

inline bool is_direct(const Step& step) {
  if (step.op == Op::kEnvironment) return true;
  const bool of_type = step.op == Op::kTypeIs || step.op == Op::kTypeIsReferent;
  return step.first > 0 && (of_type || step.op == Op::kArray);
}

// False proves nothing: a subclass, or another object for the same dtype, is left to `run_steps`.
[[gnu::always_inline]] inline bool passes_directly(std::span<const Step> steps,
                                                   std::span<PyObject* const> arguments) {
  for (const Step& step : steps) {
    if (step.op == Op::kEnvironment) {
      if (!environment_matches(step)) return false;
      continue;
    }
    PyObject* argument = arguments[step.first - 1];
    if (step.op == Op::kArray) [[likely]] {
      PyArrayObject* array = as_exact_array(argument);
      if (!array || array_form(array) != step.number) return false;
      if (reinterpret_cast<PyObject*>(PyArray_DESCR(array)) != step.constant) return false;
      continue;
    }
    auto* type = reinterpret_cast<PyObject*>(Py_TYPE(argument));
    if (step.op == Op::kTypeIs ? type != step.constant : !refers_to(step.constant, type)) {
      return false;
    }
  }
  return true;
}

}  // namespace guardjit
