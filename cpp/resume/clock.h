// The clock behind every decision about what to compile. Tests replace it with a simulated one.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace guardjit {

class TieringClock {
 public:
  // In nanoseconds. Only differences mean anything.
  int64_t now() {
    const int64_t step = step_.load(std::memory_order_relaxed);
    if (step >= 0) return simulated_.fetch_add(step) + step;
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  // From now on time passes only by `advance`, and by `step` at each reading. A negative step
  // restores real time. Gives the previous step.
  int64_t simulate(int64_t step) { return step_.exchange(step); }
  void advance(int64_t nanoseconds) { simulated_.fetch_add(nanoseconds); }

 private:
  std::atomic<int64_t> step_{-1}, simulated_{0};
};

inline constinit TieringClock tiering_clock;

}  // namespace guardjit
