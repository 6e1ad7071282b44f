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

  Advice arrive(int64_t (*clock)() = nanoseconds_now) {
    const int64_t arrival = arrivals_.load(kRelaxed);
    if (arrival > kEnd) return Advice::kEnter;
    arrivals_.store(arrival + 1, kRelaxed);
    if (arrival < kWarmUp) return Advice::kEnter;
    const bool plain = (arrival - kWarmUp) / kBlock % 2 == 1;
    if (arrival % kBlock == 0) {
      end_block(arrival, /*was_plain=*/!plain, clock());
      if (plain && best_compiled_.load(kRelaxed) >= kBlock * kLongTrip) {
        // A compile or a pause looks the same, so the first block is timed until it is short.
        arrivals_.store(kWarmUp + 1, kRelaxed);
        return Advice::kEnter;
      }
      if (!plain && plain_has_lost(arrival)) {
        arrivals_.store(kEnd + 1, kRelaxed);
        return Advice::kEnter;
      }
    }
    if (arrival == kEnd) return plain_is_faster() ? Advice::kClose : Advice::kEnter;
    return plain ? Advice::kStay : Advice::kEnter;
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr int64_t kBlock = 32, kWarmUp = 4 * kBlock, kEnd = kWarmUp + 12 * kBlock;
  // Beside a trip that takes this many nanoseconds, the way out and back in hardly counts.
  static constexpr int64_t kLongTrip = 20'000;

  void end_block(int64_t arrival, bool was_plain, int64_t now) {
    const int64_t took = now - block_began_.exchange(now, kRelaxed);
    if (arrival == kWarmUp) return;
    std::atomic<int64_t>& best = was_plain ? best_plain_ : best_compiled_;
    best.store(std::min(best.load(kRelaxed), took), kRelaxed);
  }

  // Whether Python is so much slower that the other blocks need not be timed.
  bool plain_has_lost(int64_t arrival) const {
    const int64_t margin = arrival >= kWarmUp + 4 * kBlock ? 2 : 8;
    return arrival > kWarmUp &&
           best_plain_.load(kRelaxed) / margin >= best_compiled_.load(kRelaxed);
  }

  bool plain_is_faster() const {
    return best_plain_.load(kRelaxed) < best_compiled_.load(kRelaxed);
  }

  std::atomic<int64_t> arrivals_{0}, block_began_{0};
  std::atomic<int64_t> best_compiled_{INT64_MAX}, best_plain_{INT64_MAX};
};

}  // namespace guardjit
