// Counts of live runtime objects, for leak tests.
#pragma once

#include <atomic>

namespace guardjit::runtime {

// A member of `Owner` that counts its instances.
template <typename Owner>
struct Tally {
  Tally() { live.fetch_add(1, std::memory_order_relaxed); }
  Tally(const Tally&) = delete;
  ~Tally() { live.fetch_sub(1, std::memory_order_relaxed); }

  static inline std::atomic<long> live{0};
};

}  // namespace guardjit::runtime
