// A/B timing of a function's entry: some calls run the compiled code, and some the original.
#pragma once

#include <atomic>
#include <cstdint>

#include "ownership/native_type.h"
#include "resume/ab_timer.h"

namespace guardjit {

// An entry's callable, which passes calls on to the compiled one, and has its attributes.
struct TimedEntry : NativeObject {
  vectorcallfunc vectorcall = nullptr;  // First, so that its offset is known.
  Ref<> compiled;
  Ref<> plain;      // Takes the same arguments, and gives a Resume that runs the whole call.
  Ref<> on_slower;  // Gets the arguments of the call that finds Python the faster.
  ABTimer timer;
  std::atomic<int64_t> calls{0};
  int64_t last_call = 0;  // With no verdict by this call, the compiled code stays.
};

// One timed call, which ends in the trampoline if it leaves compiled code.
struct TimedCall {
  Ref<TimedEntry> entry;
  bool is_plain = false;
  int64_t began = 0;

  void end() const;
};

// Each gives false with an error set.
bool parse_timing_rules(Borrowed<> tuple, TimingRules& rules);
bool add_timing(Borrowed<> module);

}  // namespace guardjit
