// State outside Python that compiled arithmetic relies on, and that C code can change at any time.
#pragma once

#include <span>

#include "guards/step.h"

namespace guardjit {

// Asks the arithmetic itself: on x86, `fegetround` reads only the x87 unit, and is a call.
inline bool rounds_to_nearest() {
  static const volatile double tiny = 0x1p-60;
  const double step = tiny;
  return 1.0 + step == 1.0 - step;
}

struct WatchedWord {
  const volatile uintptr_t* place;
  uintptr_t expected;
};

// The constant of the step is a bytes object that holds an array of WatchedWord, all in memory that
// is never freed.
inline bool environment_matches(const Step& step) {
  PyObject* table = step.constant;
  const std::span words(reinterpret_cast<const WatchedWord*>(PyBytes_AS_STRING(table)),
                        static_cast<size_t>(PyBytes_GET_SIZE(table)) / sizeof(WatchedWord));
  for (const WatchedWord& word : words) {
    if (*word.place != word.expected) return false;
  }
  return rounds_to_nearest() == (step.number != 0);
}

}  // namespace guardjit
