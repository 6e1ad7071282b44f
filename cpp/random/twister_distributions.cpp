// The draws on which the `random` module builds all its others.
#include <algorithm>

#include "cpython/layouts/object_lock.h"
#include "random/distribution.h"

namespace guardjit::random {
namespace {

// From 1 to 63 bits. The first word is the low one, and the last gives its high bits.
std::uint64_t bits(Twister& state, int count) {
  const std::uint64_t low = state.next();
  if (count <= 32) return low >> (32 - count);
  return std::uint64_t{state.next()} >> (64 - count) << 32 | low;
}

constexpr Distribution kTable[] = {
    independent<Twister>(
        "Random.random", kAlways,
        [](Twister& state, Parameters) {
          const ObjectLock lock(&state.head);
          const std::int64_t high = state.next() >> 5;
          return static_cast<double>(high << 26 | state.next() >> 6) * 0x1p-53;
        },
        kAlways),
    independent<Twister>(
        "Random.getrandbits", [](Parameters p) { return p[0].integer >= 0 && p[0].integer < 64; },
        [](Twister& state, Parameters p) {
          const ObjectLock lock(&state.head);
          return p[0].integer ? bits(state, p[0].integer) : 0;
        },
        kAlways),
    independent<Twister>(
        "Random.below", [](Parameters p) { return p[0].integer > 0; },
        [](Twister& state, Parameters p) {
          const ObjectLock lock(&state.head);
          const std::uint64_t stop = p[0].integer;
          for (;;) {
            if (const auto drawn = bits(state, std::bit_width(stop)); drawn < stop) return drawn;
          }
        },
        kAlways),
};

}  // namespace

std::span<const Distribution> twister_distributions() { return kTable; }

}  // namespace guardjit::random
