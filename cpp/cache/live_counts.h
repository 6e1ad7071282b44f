// Counts of live native objects, for leak tests.
#pragma once

#include <array>

#include "ownership/shared.h"

namespace guardjit {

enum class Kind { kEntry, kTable, kResume, kEntryList, kExtraState, kDispatcher };

struct KindInfo {
  const char* name;
  // Whether such objects last as long as a function or code object, even with nothing cached.
  bool outlives_reset;
};

inline constexpr std::array<KindInfo, 6> kKinds = {{{"CacheEntry", false},
                                                    {"EntryTable", false},
                                                    {"Resume", false},
                                                    {"EntryList", true},
                                                    {"ExtraState", true},
                                                    {"Dispatcher", true}}};

inline std::array<Counter, kKinds.size()> live_counts;

// As a member, counts the objects of a class.
template <Kind kind>
struct Counted {
  Counted() { live_counts[static_cast<size_t>(kind)].add(1); }
  Counted(const Counted&) = delete;
  ~Counted() { live_counts[static_cast<size_t>(kind)].add(-1); }
};

}  // namespace guardjit
