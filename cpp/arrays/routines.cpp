#include "arrays/routines.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "arrays/strided.h"

namespace guardjit::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

// A one in each of eight bytes that is not zero.
std::uint64_t ones_for(const char* bytes) {
  constexpr std::uint64_t kLow = 0x7f7f7f7f7f7f7f7f;
  std::uint64_t word;
  std::memcpy(&word, bytes, sizeof word);
  return ((((word & kLow) + kLow) | word) & ~kLow) >> 7;
}

std::uint64_t bits_for(const char* bytes, Word count) {
  std::uint64_t bits = 0;
  Word i = 0;
#ifdef __SSE2__
  for (; i + 16 <= count; i += 16) {
    const __m128i part = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + i));
    const std::uint64_t zeros = _mm_movemask_epi8(_mm_cmpeq_epi8(part, _mm_setzero_si128()));
    bits |= (zeros ^ 0xffff) << i;
  }
#endif
  for (; i + 8 <= count; i += 8) bits |= (ones_for(bytes + i) * 0x0102040810204080 >> 56) << i;
  for (; i < count; ++i) bits |= std::uint64_t{bytes[i] != 0} << i;
  return bits;
}

constexpr Word kChunk = 64;

template <Word kSize = kChunk>
bool is_all_false(const char* chunk) {
  std::uint64_t words[kSize / 8], any = 0;
  std::memcpy(words, chunk, kSize);
#pragma GCC unroll 8
  for (const std::uint64_t word : words) any |= word;
  return !any;
}

// Calls `visit(position, rank, length)` for the true elements, up to `most` of them. Going by the
// bits of 64 at a time leaves one unpredictable branch for all of those.
template <typename Visit>
Word for_each_true(Strided mask, Word most, Visit visit) {
  const Word size = mask.bytes();
  Word rank = 0;
  for (Word start = 0; start < size && rank < most; start += 64) {
    while (start + kChunk < size && is_all_false(mask.data() + start)) start += kChunk;
    std::uint64_t bits = bits_for(mask.data() + start, std::min<Word>(64, size - start));
    if (bits == ~std::uint64_t{0} && rank + 64 <= most) {
      visit(start, std::exchange(rank, rank + 64), std::integral_constant<Word, 64>());
      continue;
    }
    for (; bits && rank < most; bits &= bits - 1) {
      visit(start + std::countr_zero(bits), rank++, std::integral_constant<Word, 1>());
    }
  }
  return rank;
}

#ifdef __x86_64__
// With AVX-512, for elements of four or eight bytes. Lanes outside a mask are never touched.
template <bool kPacks, Word kSize>
[[gnu::target("avx512f,avx512bw,popcnt,bmi")]] void move_by_vectors(char* spread, Strided mask,
                                                                    char* dense, Word most) {
  constexpr Word kLanes = 64 / kSize;
  const Word size = mask.bytes();
  const char* marks = mask.data();
  for (Word start = 0; start < size; start += 64) {
    const std::uint64_t present = ~std::uint64_t{0} >> std::max<Word>(0, start + 64 - size);
    const __m512i bytes = _mm512_maskz_loadu_epi8(present, marks + start);
    std::uint64_t bits = _mm512_test_epi8_mask(bytes, bytes);
    if (!bits) continue;
    if ((most -= std::popcount(bits)) < 0) return;  // Another thread has changed the mask.
    for (Word lane = 0; lane < 64; lane += kLanes, bits >>= kLanes) {
      const unsigned chosen = bits & ((1u << kLanes) - 1), count = std::popcount(chosen);
      const unsigned run = (1u << count) - 1;
      char* far = spread + (start + lane) * kSize;
      if constexpr (kPacks && kSize == 8) {
        const __m512i items = _mm512_maskz_loadu_epi64(chosen, far);
        _mm512_mask_storeu_epi64(dense, run, _mm512_maskz_compress_epi64(chosen, items));
      } else if constexpr (kPacks) {
        const __m512i items = _mm512_maskz_loadu_epi32(chosen, far);
        _mm512_mask_storeu_epi32(dense, run, _mm512_maskz_compress_epi32(chosen, items));
      } else if constexpr (kSize == 8) {
        const __m512i items = _mm512_maskz_loadu_epi64(run, dense);
        _mm512_mask_storeu_epi64(far, chosen, _mm512_maskz_expand_epi64(chosen, items));
      } else {
        const __m512i items = _mm512_maskz_loadu_epi32(run, dense);
        _mm512_mask_storeu_epi32(far, chosen, _mm512_maskz_expand_epi32(chosen, items));
      }
      dense += count * kSize;
    }
  }
}
#endif

template <bool kPacks>
void move_selected(Strided whole, Strided mask, Strided packed) {
  if (packed.bytes() == 0) return;
#ifdef __x86_64__
  constexpr Word kSparsest = 8;  // Vectors win if more than one element in so many is selected.
  const Word count = packed.shape()[0], row = packed.bytes() / count;
  if (count > mask.bytes() / kSparsest && __builtin_cpu_supports("avx512bw")) {
    if (row == 4) return move_by_vectors<kPacks, 4>(whole.data(), mask, packed.data(), count);
    if (row == 8) return move_by_vectors<kPacks, 8>(whole.data(), mask, packed.data(), count);
  }
#endif
  with_size(packed.bytes() / packed.shape()[0], [&](auto size) {
    char *spread = whole.data(), *dense = packed.data();
    for_each_true(mask, packed.shape()[0], [=](Word position, Word rank, auto length) {
      char *far = spread + position * size, *near = dense + rank * size;
      std::memcpy(kPacks ? near : far, kPacks ? far : near, length * size);
    });
  });
}

template <typename T, typename Combine>
void accumulate(const Word* layouts, Combine combine) {
  const Strided terms(layouts), sums(terms.end());
  const Word outer = sums.shape()[0], length = sums.shape()[1], inner = sums.shape()[2];
  if (sums.bytes() == 0) return;
  for (Word block = 0; block < outer; ++block) {
    const T* from = reinterpret_cast<const T*>(terms.data()) + block * length * inner;
    T* to = reinterpret_cast<T*>(sums.data()) + block * length * inner;
    std::copy_n(from, inner, to);
    if (inner == 1) {
      T total = from[0];
      for (Word i = 1; i < length; ++i) to[i] = total = combine(total, from[i]);
    } else {
      for (Word i = inner; i < length * inner; ++i) to[i] = combine(to[i - inner], from[i]);
    }
  }
}

template <typename Combine>
void accumulate_floats(const Word* layouts, Combine combine) {
  if (Strided(layouts).item_size() == sizeof(float)) return accumulate<float>(layouts, combine);
  accumulate<double>(layouts, combine);
}

}  // namespace

Word skip_false(const char* mask, Word start, Word stop) {
  while (start + kChunk <= stop && is_all_false(mask + start)) start += kChunk;
  if (start + kChunk > stop) return start;
  return start + std::countr_zero(bits_for(mask + start, kChunk)) % kChunk / 16 * 16;
}

Word skip_marked(const char* mask, Word start, Word stop, Word grain) {
  const Word limit = std::min(stop, start + 64 * kChunk);  // What is scanned stays in the cache.
  start += grain;
  while (start + kChunk <= limit && !is_all_false<16>(mask + start)) start += kChunk;
  return start + kChunk <= stop ? start : stop;
}

void count_true(const Word* layouts) {
  using Bytes = std::uint8_t __attribute__((vector_size(16)));
  constexpr Word kVectors = 4, kStride = kVectors * sizeof(Bytes);
  const Strided mask(layouts);
  const Word size = mask.bytes();
  Word count = 0, i = 0;
  while (i + kStride <= size) {
    Bytes zeros[kVectors] = {};  // Each byte counts up to 255.
    for (int trip = 0; trip < 255 && i + kStride <= size; ++trip, i += kStride) {
#pragma GCC unroll 4
      for (int k = 0; k < kVectors; ++k) {
        Bytes part;
        std::memcpy(&part, mask.data() + i + k * sizeof part, sizeof part);
        zeros[k] -= reinterpret_cast<Bytes>(part == 0);
      }
      count += kStride;
    }
    for (const Bytes& tally : zeros) {
      for (std::size_t k = 0; k < sizeof tally; ++k) count -= tally[k];
    }
  }
  for (; i + 8 <= size; i += 8) count += ones_for(mask.data() + i) * 0x0101010101010101 >> 56;
  for (; i < size; ++i) count += mask.data()[i] != 0;
  std::memcpy(Strided(mask.end()).data(), &count, sizeof count);
}

void compress(const Word* layouts) {
  const Strided base(layouts), mask(base.end());
  move_selected<true>(base, mask, Strided(mask.end()));
}

void expand(const Word* layouts) {
  const Strided target(layouts), mask(target.end());
  move_selected<false>(target, mask, Strided(mask.end()));
}

void flatnonzero(const Word* layouts) {
  const Strided mask(layouts), result(mask.end());
  Word* positions = reinterpret_cast<Word*>(result.data());
  const Word found =
      for_each_true(mask, result.shape()[0], [=](Word position, Word rank, auto length) {
        for (Word i = 0; i < length; ++i) positions[rank + i] = position + i;
      });
  std::fill(positions + found, positions + result.shape()[0], 0);  // If the mask has lost some.
}

void scatter(const Word* layouts) {
  const Strided target(layouts), offsets(target.end()), values(offsets.end());
  const Word count = offsets.bytes() / offsets.item_size();
  const Word* at = reinterpret_cast<const Word*>(offsets.data());
  with_size(target.item_size(), [&](auto size) {
    const Word step = values.rank() ? Word{size} : 0;
    char *to = target.data(), *from = values.data();
    for (Word i = 0; i < count; ++i) std::memcpy(to + at[i], from + i * step, size);
  });
}

void cumsum_of_integers(const Word* layouts) { accumulate<std::uint64_t>(layouts, std::plus()); }

void cumsum_of_floats(const Word* layouts) { accumulate_floats(layouts, std::plus()); }

void cumprod_of_integers(const Word* layouts) {
  accumulate<std::uint64_t>(layouts, std::multiplies());
}

void cumprod_of_floats(const Word* layouts) { accumulate_floats(layouts, std::multiplies()); }

}  // namespace guardjit::runtime
