// The time that a function spends as Python while it waits to be compiled.
#pragma once

#include <cstdint>
#include <mutex>

#include "ownership/native_type.h"
#include "ownership/shared.h"
#include "resume/clock.h"

namespace guardjit {

// Runs while any call does, so that recursion and threads count each moment once.
class Stopwatch : public NativeObject {
 public:
  void start() {
    const std::lock_guard held(lock_);
    if (calls_++ == 0) began_ = tiering_clock.now();
  }
  void stop() {
    const std::lock_guard held(lock_);
    if (--calls_ == 0) total_ += tiering_clock.now() - began_;
  }

  struct Reading {
    int64_t total;  // With the present lap.
    int64_t lap;    // Since it was started; -1 if it is stopped.
  };
  Reading read() {
    const std::lock_guard held(lock_);
    if (calls_ == 0) return {total_, -1};
    const int64_t lap = tiering_clock.now() - began_;
    return {total_ + lap, lap};
  }

 private:
  SpinLock lock_;
  int64_t calls_ = 0, began_ = 0, total_ = 0;
};

// False with an error set.
bool add_stopwatch(Borrowed<> module);

}  // namespace guardjit
