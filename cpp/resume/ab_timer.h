// Compares samples of the time that the same work takes compiled and as plain Python.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace guardjit {

// The fields of `TimingRules` in compiler/tiering/parameters.py, which explains and sets them.
struct TimingRules {
  static constexpr int kMostSamples = 16;

  int warm_up = 0;
  int fewest_samples = 1;
  int samples = 1;
  int percentile = 0;
  int long_sample = 0;
  int first_margin = 1;
  int margin = 1;
  int tolerance_percent = 0;

  bool valid() const {
    return 1 <= fewest_samples && fewest_samples <= samples && samples <= kMostSamples &&
           0 <= percentile && percentile < 100;
  }
};

// Threads that race here lose or blur a sample at worst, and either verdict gives the same results.
class ABTimer {
 public:
  enum class Verdict { kUndecided, kTooLong, kCompiledWins, kPlainWins };

  TimingRules rules;
  int64_t overhead = 0;  // Nanoseconds that each compiled sample costs before it can be timed.

  void record(bool is_plain, int64_t nanoseconds) {
    (is_plain ? plain_ : compiled_).add(nanoseconds);
  }
  void discard_compiled() { compiled_.clear(); }
  bool has_compiled_time() const { return compiled_.size() >= rules.fewest_samples; }

  Verdict judge() const {
    if (!has_compiled_time()) return Verdict::kUndecided;
    const int64_t compiled = compiled_.percentile(rules.percentile) + overhead;
    if (compiled > rules.long_sample) return Verdict::kTooLong;
    if (plain_.size() < rules.fewest_samples) return Verdict::kUndecided;
    const int64_t plain = plain_.percentile(rules.percentile);
    const int margin = plain_.size() == 1 ? rules.first_margin : rules.margin;
    if (plain >= margin * compiled) return Verdict::kCompiledWins;
    if (std::min(compiled_.size(), plain_.size()) < rules.samples) return Verdict::kUndecided;
    const bool plain_wins = plain * (100 + rules.tolerance_percent) < compiled * 100;
    return plain_wins ? Verdict::kPlainWins : Verdict::kCompiledWins;
  }

  void restart() {
    compiled_.clear();
    plain_.clear();
    finished_.store(false, kRelaxed);
  }
  bool is_finished() const { return finished_.load(kRelaxed); }
  // True for the first caller only, who acts on the verdict.
  bool finish() { return !finished_.exchange(true); }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  // The latest samples of one side.
  class Samples {
   public:
    int size() const { return std::min(count_.load(kRelaxed), TimingRules::kMostSamples); }
    void clear() { count_.store(0, kRelaxed); }

    void add(int64_t nanoseconds) {
      const int position = count_.load(kRelaxed);
      values_[position % TimingRules::kMostSamples].store(nanoseconds, kRelaxed);
      count_.store(position + 1, kRelaxed);
    }

    int64_t percentile(int percent) const {
      std::array<int64_t, TimingRules::kMostSamples> sorted{};
      const int count = size(), rank = count * percent / 100;
      for (int i = 0; i < count; ++i) sorted[i] = values_[i].load(kRelaxed);
      std::nth_element(sorted.begin(), sorted.begin() + rank, sorted.begin() + count);
      return sorted[rank];
    }

   private:
    std::atomic<int> count_{0};
    std::array<std::atomic<int64_t>, TimingRules::kMostSamples> values_{};
  };

  Samples compiled_, plain_;
  std::atomic<bool> finished_{false};
};

}  // namespace guardjit
