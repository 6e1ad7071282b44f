// A/B timing of an OSR entry inside a loop: blocks of trips alternately take it and pass it by.
#pragma once

#include "resume/ab_timer.h"
#include "resume/clock.h"

namespace guardjit {

class LoopTiming {
 public:
  enum class Advice { kEnter, kStay, kClose };

  ABTimer timer;
  int block = 1;  // The trips in one sample.
  // A win for compiled code may be luck, or belong to one phase of the program. So timing begins
  // again after a rest, each so many times as long as the last.
  int rest_growth = 1;

  Advice arrive() {
    const int64_t arrival = arrivals_.load(kRelaxed), trip = arrival - timer.rules.warm_up;
    arrivals_.store(arrival + 1, kRelaxed);
    if (trip < 0 || timer.is_finished()) return Advice::kEnter;
    const bool is_plain = trip / block % 2 == 1;
    if (trip % block != 0) return is_plain ? Advice::kStay : Advice::kEnter;
    const int64_t now = tiering_clock.now(), took = now - block_began_.exchange(now, kRelaxed);
    if (trip == 0) return Advice::kEnter;
    return is_plain ? end_compiled_block(took) : end_plain_block(took);
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  Advice end_compiled_block(int64_t took) {
    timer.record(/*is_plain=*/false, took);
    if (timer.judge() != ABTimer::Verdict::kTooLong) return Advice::kStay;
    // A compile or a pause looks like long trips, so the first block is timed until it is short.
    timer.discard_compiled();
    arrivals_.store(timer.rules.warm_up + 1, kRelaxed);
    return Advice::kEnter;
  }

  Advice end_plain_block(int64_t took) {
    timer.record(/*is_plain=*/true, took);
    const ABTimer::Verdict verdict = timer.judge();
    if (verdict == ABTimer::Verdict::kUndecided || !timer.finish()) return Advice::kEnter;
    if (verdict == ABTimer::Verdict::kPlainWins) return Advice::kClose;
    const int64_t rest = std::max<int64_t>(rest_.load(kRelaxed), timer.rules.warm_up) * rest_growth;
    rest_.store(rest, kRelaxed);
    arrivals_.store(-rest, kRelaxed);
    timer.restart();
    return Advice::kEnter;
  }

  std::atomic<int64_t> arrivals_{0}, block_began_{0}, rest_{0};
};

}  // namespace guardjit
