// Random indices, in the steps that NumPy's `permutation` and `choice` take in Cython.
#include <algorithm>
#include <memory>
#include <new>
#include <numeric>
#include <utility>

#include "random/numpy_library.h"

namespace guardjit::random {
namespace {

// Null if there is no memory.
template <typename T>
std::unique_ptr<T[]> allocate(std::size_t count) {
  return std::unique_ptr<T[]>(new (std::nothrow) T[count]);
}

std::span<std::int64_t> indices_of(const Batch& batch) {
  return {reinterpret_cast<std::int64_t*>(batch.results.data()), batch.results.size()};
}

std::int64_t up_to(bitgen_t* bits, std::int64_t last) {
  return numpy.bounded_uint64(bits, 0, last, 0, /*use_masked=*/false);
}

// Fisher and Yates's shuffle, from the last item down to the one at `first`.
template <typename Pick>
void shuffle(bitgen_t* bits, std::span<std::int64_t> items, std::int64_t first, Pick pick) {
  for (std::int64_t i = std::ssize(items) - 1; i >= first; --i) {
    std::swap(items[i], items[pick(bits, i)]);
  }
}

// Floyd's algorithm, with an open-addressed set of the indices taken.
bool sample_few(bitgen_t* bits, std::int64_t population, std::span<std::int64_t> picked) {
  const std::size_t mask = std::bit_ceil(2 * picked.size() + 1) - 1;
  const auto taken = allocate<std::int64_t>(mask + 1);
  if (!taken) return false;
  std::fill_n(taken.get(), mask + 1, -1);
  const auto take = [&](std::int64_t index) {
    std::size_t at = index * 0x9e3779b97f4a7c15u >> 24 & mask;
    while (taken[at] >= 0 && taken[at] != index) at = (at + 1) & mask;
    return std::exchange(taken[at], index) < 0;
  };
  std::int64_t last = population - std::ssize(picked);
  for (std::int64_t& index : picked) {
    index = up_to(bits, last);
    if (!take(index)) take(index = last);
    ++last;
  }
  shuffle(bits, picked, 1, up_to);
  return true;
}

}  // namespace

bool permutation(bitgen_t* bits, const Batch& batch) {
  const auto indices = indices_of(batch);
  std::iota(indices.begin(), indices.end(), std::int64_t{0});
  shuffle(bits, indices, 1, numpy.interval);
  return true;
}

bool weighted_indices(bitgen_t* bits, const Batch& batch) {
  // NumPy allows 1.49e-8 on a compensated sum. The margin covers the rounding of a plain one.
  constexpr double kTolerance = 1e-8;
  constexpr std::size_t kMostWeights = 1 << 24, kFewWeights = 64;
  const auto weights = batch.parameters[0];
  const std::size_t count = weights.size();
  if (count > kMostWeights) return false;
  double few[kFewWeights], total = 0;
  const auto many = count > kFewWeights ? allocate<double>(count) : nullptr;
  double* const sums = count > kFewWeights ? many.get() : few;
  if (!sums) return false;
  for (std::size_t i = 0; i < count; ++i) {
    if (!(weights[i].real >= 0)) return false;
    sums[i] = total += weights[i].real;
    if (batch.minds_underflow && total > 0 && total < 1e-300) return false;
  }
  if (!(std::abs(total - 1) <= kTolerance)) return false;
  for (Number& result : batch.results) {
    const double level = next_real(bits);
    const auto is_passed = [=](double sum) { return sum / total <= level; };
    result.integer = std::partition_point(sums, sums + count - 1, is_passed) - sums;
  }
  return true;
}

bool distinct_indices(bitgen_t* bits, const Batch& batch) {
  const auto picked = indices_of(batch);
  const std::int64_t population = batch.parameters[0][0].integer, count = std::ssize(picked);
  if (count > population) return false;
  if (population <= 10'000 || count <= population / 50) return sample_few(bits, population, picked);
  const auto all = allocate<std::int64_t>(population);
  if (!all) return false;
  std::iota(all.get(), all.get() + population, std::int64_t{0});
  shuffle(bits, {all.get(), all.get() + population}, std::max<std::int64_t>(population - count, 1),
          up_to);
  std::copy_n(all.get() + population - count, count, picked.begin());
  return true;
}

}  // namespace guardjit::random
