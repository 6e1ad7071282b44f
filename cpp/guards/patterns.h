// Matching by value: exact types, floats by their bits.
//
// A pattern is an immutable scalar, a dtype, a tuple of patterns, or a weak reference, which stands
// for its referent. Any other object matches only itself.
#pragma once

#include "ownership/ref.h"

namespace guardjit {

bool matches_in_full(Borrowed<> found, Borrowed<> pattern);

inline bool matches(Borrowed<> found, Borrowed<> pattern) {
  if (found.get() == pattern.get() && !PyWeakref_CheckRefExact(pattern.get())) return true;
  return matches_in_full(found, pattern);
}

// Equal for a pattern and for all that match it, as long as its referents live.
size_t value_hash(Borrowed<> found);
size_t pattern_hash(Borrowed<> pattern);

bool same_pattern(Borrowed<> left, Borrowed<> right);

inline size_t address_hash(const void* address) { return reinterpret_cast<uintptr_t>(address); }

inline size_t combine_hashes(size_t left, size_t right) {
  const uint64_t mixed = (left ^ (left >> 29)) * 0x9E3779B97F4A7C15ULL;
  return mixed + right;
}

}  // namespace guardjit
