// Floating-point conditions: reading them, and what the user wants done about them.
#pragma once

#include <cfenv>

#include "arrays/numpy_api.h"

namespace guardjit::runtime {

constexpr int kConditions = FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID;

inline int raised_flags() { return std::fetestexcept(kConditions); }

// Returns the raised flags and lowers them.
inline int take_flags() {
  const int flags = raised_flags();
  if (flags) std::feclearexcept(flags);
  return flags;
}

struct ErrorMode {
  int watched = kConditions;  // The flags that np.errstate does not ignore.

  // Reporting a condition cannot raise, so it may wait until the end of a plan. Never so when
  // underflow is watched, since arithmetic on Python floats leaks that flag.
  bool lenient = false;

  bool may_hold_callback = true;
  bool calls_back = false;  // Some condition is reported to a function or object of the user's.
};

// The mode of this thread and context. Needs the GIL. Sets no error: in doubt it is not lenient.
ErrorMode error_mode();

// The `calls_back` of that mode, which is quicker to find.
bool has_error_callback();

// The same flags in NumPy's numbering.
int numpy_flags(int flags);

// Finds the state of NumPy and of `warnings` that error_mode reads. False with an error set.
bool prepare_error_mode();

}  // namespace guardjit::runtime
