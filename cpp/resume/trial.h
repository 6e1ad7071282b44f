// Finds out whether a gate inside a loop pays, by timing the loop with it open and with it shut.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace guardjit {

inline int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Arrivals come in blocks that alternate between compiled and plain. The fastest block of each
// kind counts, so a pause, or a spell outside the loop, changes nothing. Threads that arrive
// together blur the times, and either verdict gives the same results.
class Trial {
 public:
  enum class Advice { kEnter, kStay, kClose };

  Advice arrive() {
    const int64_t arrival = arrivals_.load(kRelaxed);
    if (arrival > kEnd) return Advice::kEnter;
    arrivals_.store(arrival + 1, kRelaxed);
    if (arrival < kWarmUp) return Advice::kEnter;
    const bool plain = (arrival - kWarmUp) / kBlock % 2 == 1;
    if (arrival % kBlock == 0 && !end_block(arrival, /*was_plain=*/!plain)) {
      arrivals_.store(kEnd + 1, kRelaxed);
      return Advice::kEnter;
    }
    if (arrival == kEnd) return plain_is_faster() ? Advice::kClose : Advice::kEnter;
    return plain ? Advice::kStay : Advice::kEnter;
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr int64_t kBlock = 32, kWarmUp = 4 * kBlock, kEnd = kWarmUp + 12 * kBlock;
  // Beside a trip that takes this many nanoseconds, the way out and back in hardly counts.
  static constexpr int64_t kLongTrip = 20'000;

  // Returns whether the outcome is still in doubt.
  bool end_block(int64_t arrival, bool was_plain) {
    const int64_t now = nanoseconds_now();
    const int64_t took = now - block_began_.exchange(now, kRelaxed);
    if (arrival == kWarmUp) return true;
    std::atomic<int64_t>& best = was_plain ? best_plain_ : best_compiled_;
    best.store(std::min(best.load(kRelaxed), took), kRelaxed);
    const int64_t compiled = best_compiled_.load(kRelaxed);
    if (!was_plain) return compiled < kBlock * kLongTrip;
    const bool seen_twice = arrival >= kWarmUp + 4 * kBlock;
    return best_plain_.load(kRelaxed) < (seen_twice ? 2 : 8) * compiled;
  }

  bool plain_is_faster() const {
    return best_plain_.load(kRelaxed) < best_compiled_.load(kRelaxed);
  }

  std::atomic<int64_t> arrivals_{0}, block_began_{0};
  std::atomic<int64_t> best_compiled_{INT64_MAX}, best_plain_{INT64_MAX};
};

}  // namespace guardjit
