// Finds out whether an entry pays, by timing some calls with it and some without.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "ownership/native_type.h"

namespace guardjit {

// An entry's callable, which passes calls on to the compiled one, and has its attributes.
struct Audition : NativeObject {
  static constexpr size_t kSamples = 16;

  vectorcallfunc vectorcall = nullptr;  // First, so that its offset is known.
  Ref<> compiled;
  Ref<> plain;      // Takes the same arguments, and gives a Resume that runs the whole call.
  Ref<> on_losing;  // Gets the arguments of the call that finds Python the faster.
  // Nanoseconds that each call spends on the entry's guards, before it can be timed.
  int64_t handicap = 0;

  // Threads that race here lose a sample at worst.
  std::atomic<bool> settled{false};
  std::atomic<uint32_t> calls{0};
  struct Times {
    std::atomic<size_t> count{0};
    std::array<std::atomic<int64_t>, kSamples> nanoseconds{};
  } with, without;
};

// One timed call, which ends in the trampoline if it leaves compiled code.
struct Lap {
  Ref<Audition> audition;
  bool is_plain = false;
  int64_t began = 0;

  void end() const;
};

bool add_audition(Borrowed<> module);

}  // namespace guardjit
