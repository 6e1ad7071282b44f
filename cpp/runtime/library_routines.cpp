#include "runtime/library_routines.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>

#include "arrays/float_errors.h"
#include "runtime/contractions.h"
#include "runtime/numpy_loops.h"

namespace guardjit::runtime {
namespace {

template <typename T>
std::span<T> elements(Strided dense) {
  return {reinterpret_cast<T*>(dense.data()), dense.bytes() / sizeof(T)};
}

template <typename T>
struct Vector {
  explicit Vector(Strided array)
      : data(array.data()), size(array.shape()[0]), stride(array.strides()[0]) {}
  T operator[](Word index) const { return *reinterpret_cast<const T*>(data + index * stride); }

  const char* data;
  Word size, stride;
};

// Runs a routine whose floating-point conditions NumPy does not report. `kFatal` makes it fail.
template <LibraryRoutine kRoutine, int kFatal = 0>
bool quietly(Callee callee, const Word* layouts, Word count) {
  const int before = kFatal ? take_flags() : raised_flags();
  const volatile LibraryRoutine routine = kRoutine;  // No arithmetic may move past the flags.
  const bool is_done = routine(callee, layouts, count);
  const int after = raised_flags();
  if (after != before) {
    std::feclearexcept(after & ~before);
    std::feraiseexcept(before & ~after);
  }
  return is_done && !(after & kFatal);
}

// The inner loop of a gufunc of `linalg`, on one square matrix and perhaps a right-hand side.
// With `kHasTwo`, the first row of the result is its first output, and the rest its second.
template <bool kHasTwo>
bool gufunc(Callee callee, const Word* layouts, Word count) {
  char* pointers[4];
  Word sizes[] = {1, Strided(layouts).shape()[0], 0}, steps[12] = {};
  char** pointer = pointers;
  Word* step = steps + count + 1 + kHasTwo;
  for (Word k = 0; k <= count; ++k, layouts = Strided(layouts).end()) {
    const Strided array(layouts);
    const int rank = array.rank();
    *pointer++ = array.data();
    if (k == 1 && k < count && rank == 2) sizes[2] = array.shape()[1];
    if (kHasTwo && k == count) {
      *pointer++ = array.data() + array.strides()[0];
      if (rank == 1) break;
      *step++ = array.strides()[1];
    }
    step = std::copy_n(array.strides(), rank, step);
  }
  const auto loop = reinterpret_cast<PyUFuncGenericFunction>(callee.function);
  call_loop(loop, callee.data, pointers, sizes, steps);
  return true;
}

// Both sort along the last axis of a dense array, by the dtype's own function.
bool sort(Callee callee, const Word* layouts, Word) {
  if (!callee.function) return false;
  const Strided from(layouts), to(from.end());
  const Word length = to.shape()[to.rank() - 1], bytes = to.bytes();
  if (bytes > 0) std::memcpy(to.data(), from.data(), bytes);
  for (Word at = 0; length > 1 && at < bytes; at += length * to.item_size()) {
    if (reinterpret_cast<PyArray_SortFunc*>(callee.function)(to.data() + at, length, nullptr) < 0) {
      return false;
    }
  }
  return true;
}

bool argsort(Callee callee, const Word* layouts, Word) {
  if (!callee.function) return false;
  const Strided from(layouts), to(from.end());
  const auto function = reinterpret_cast<PyArray_ArgSortFunc*>(callee.function);
  const auto order = elements<Word>(to);
  const Word length = to.shape()[to.rank() - 1];
  for (Word at = 0; at < std::ssize(order); at += length) {
    std::iota(&order[at], &order[at] + length, Word{0});
    char* const lane = from.data() + at * from.item_size();
    if (length > 1 && function(lane, &order[at], length, nullptr) < 0) return false;
  }
  return true;
}

// The order of a sort, in which a NaN comes last. It raises no flag.
template <typename T>
bool precedes(T left, T right) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isless(left, right) || (std::isnan(right) && !std::isnan(left));
  } else {
    return left < right;
  }
}

// NumPy has had two binary searches, which differ on input that is not sorted. The older keeps
// part of its interval from one key to the next. The newer always halves the same lengths.
template <typename T, bool kIsRight, bool kHalvesLengths>
void search_sorted(Vector<T> sorted, std::span<const T> keys, Word* place) {
  const auto goes_after = [](T key, T item) {
    return kIsRight ? !precedes(key, item) : precedes(item, key);
  };
  Word low = 0, high = sorted.size;
  for (std::size_t i = 0; i < keys.size(); ++i, *place++ = low) {
    const T key = keys[i];
    if constexpr (kHalvesLengths) {
      low = 0;
      for (Word length = sorted.size; length > 1; length -= length / 2) {
        low += goes_after(key, sorted[low + length / 2]) * (length / 2);
      }
      low += sorted.size && goes_after(key, sorted[low]);
    } else {
      const bool has_risen = goes_after(key, keys[i ? i - 1 : 0]);
      high = has_risen ? sorted.size : std::min(high + 1, sorted.size);
      low = has_risen ? low : 0;
      while (low < high) {
        const Word middle = low + (high - low) / 2;
        goes_after(key, sorted[middle]) ? low = middle + 1 : high = middle;
      }
    }
  }
}

// The callee's data holds two bits: for the right side, and for the newer search.
template <typename T>
bool searchsorted(Callee callee, const Word* layouts, Word) {
  constexpr std::array kSearches{search_sorted<T, false, false>, search_sorted<T, true, false>,
                                 search_sorted<T, false, true>, search_sorted<T, true, true>};
  const Strided sorted(layouts), keys(sorted.end()), places(keys.end());
  kSearches[reinterpret_cast<std::uintptr_t>(callee.data) & 3](
      Vector<T>(sorted), elements<const T>(keys), elements<Word>(places).data());
  return true;
}

// The last knot that `x` has reached, given that it lies between the first and the last. Like
// NumPy it looks near the previous answer first, which shows if the knots are not sorted.
Word find_knot(Vector<double> knots, double x, Word previous) {
  constexpr Word kNear = 8;
  Word low = 0, high = knots.size;
  if (high <= 4) {
    while (low + 1 < high && x >= knots[low + 1]) ++low;
    return low;
  }
  const Word guess = std::clamp<Word>(previous, 1, high - 3);
  if (x < knots[guess]) {
    if (!(x < knots[guess - 1])) return guess - 1;
    high = guess - 1;
    if (guess > kNear && x >= knots[guess - kNear]) low = guess - kNear;
  } else {
    if (x < knots[guess + 1]) return guess;
    if (x < knots[guess + 2]) return guess + 1;
    low = guess + 2;
    if (guess < high - kNear - 1 && x < knots[guess + kNear]) high = guess + kNear;
  }
  while (low < high) {
    const Word middle = low + (high - low) / 2;
    x >= knots[middle] ? low = middle + 1 : high = middle;
  }
  return low - 1;
}

// Operands: the points, and two or more knots and their values.
bool interp(Callee, const Word* layouts, Word) {
  const Strided points(layouts), abscissae(points.end()), ordinates(abscissae.end());
  const Vector<double> knots(abscissae), values(ordinates);
  const Word last = knots.size - 1;
  double* result = elements<double>(Strided(ordinates.end())).data();
  Word at = 0;
  const auto value_at = [&](double x) {
    if (std::isnan(x)) return x;
    at = x > knots[last] ? last + 1 : x < knots[0] ? -1 : find_knot(knots, x, at);
    if (at < 0 || at >= last || knots[at] == x) return values[std::clamp<Word>(at, 0, last)];
    const double slope = (values[at + 1] - values[at]) / (knots[at + 1] - knots[at]);
    double y = slope * (x - knots[at]) + values[at];
    if (std::isnan(y)) y = slope * (x - knots[at + 1]) + values[at + 1];
    return std::isnan(y) && values[at] == values[at + 1] ? values[at] : y;
  };
  for (const double x : elements<const double>(points)) *result++ = value_at(x);
  return true;
}

// Operands: a dense signal and a dense kernel that is no longer. The length of the result tells the
// mode. Where a short kernel overlaps in full, NumPy adds in order instead of calling `dot`.
bool correlate(Callee callee, const Word* layouts, Word) {
  constexpr Word kShort = 11, kStep = sizeof(double);
  const Strided first(layouts), second(first.end());
  const auto signal = elements<double>(first), kernel = elements<double>(second);
  const auto sums = elements<double>(Strided(second.end()));
  const Word length = std::ssize(signal), width = std::ssize(kernel);
  Word shift = -(std::ssize(sums) - (length - width)) / 2;
  for (double& sum : sums) {
    const Word start = std::max<Word>(-shift, 0), terms = std::min(width, length - shift) - start;
    double *left = signal.data() + shift++ + start, *right = kernel.data() + start;
    if (terms == width && width <= kShort) {
      sum = std::inner_product(left, left + terms, right, 0.0);
    } else {
      reinterpret_cast<PyArray_DotFunc*>(callee.function)(left, kStep, right, kStep, &sum, terms,
                                                          nullptr);
    }
  }
  return true;
}

// Operands: the bins, the length of the result, and perhaps weights.
bool bincount(Callee, const Word* layouts, Word count) {
  const Strided bins(layouts), length(bins.end()), third(length.end());
  const Strided result(count == 3 ? third.end() : length.end());
  const auto add = [&](auto* totals, auto weight_of) {
    const auto places = elements<const std::size_t>(bins);
    const std::size_t size = result.shape()[0];
    for (std::size_t i = 0; i < places.size(); ++i) {
      const std::size_t place = places[i];
      if (place >= size) return false;  // Another thread has changed it.
      totals[place] += weight_of(i);
    }
    return true;
  };
  if (count == 2) return add(elements<Word>(result).data(), [](std::size_t) { return 1; });
  const double* weights = elements<double>(third).data();
  return add(elements<double>(result).data(), [=](std::size_t i) { return weights[i]; });
}

// Calls `visit(index, bin)` for each value within the edges. Like NumPy it estimates the bin, and
// corrects that by at most one.
template <typename Visit>
void for_each_bin(std::span<const double> values, std::span<const double> edges, Visit visit) {
  const Word bins = std::ssize(edges) - 1;
  const double first = edges.front(), last = edges.back(), width = last - first, scale = bins;
  constexpr std::size_t kBatch = 256;  // Visits would stall if their bins were still being found.
  Word found[kBatch];
  for (std::size_t start = 0; start < values.size(); start += kBatch) {
    const std::size_t count = std::min(kBatch, values.size() - start);
    for (std::size_t i = 0; i < count; ++i) {
      const double value = values[start + i];
      Word bin = -1;
      if (std::isgreaterequal(value, first) && std::islessequal(value, last)) {
        bin = std::min(static_cast<Word>((value - first) / width * scale), bins - 1);
        bin -= value < edges[bin];
        bin += (value >= edges[bin + 1]) & (bin != bins - 1);
      }
      found[i] = bin;
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (found[i] >= 0) visit(start + i, found[i]);
    }
  }
}

// Operands: the values, the edges, and perhaps weights, which NumPy adds up a block at a time.
bool histogram(Callee, const Word* layouts, Word count) {
  constexpr std::size_t kBlock = 65536;
  const Strided first(layouts), second(first.end()), third(second.end());
  const auto values = elements<const double>(first), edges = elements<const double>(second);
  if (!std::isfinite(edges.back() - edges.front())) return false;
  if (std::ranges::adjacent_find(edges, std::not_fn(std::less())) != edges.end()) return false;
  if (count == 2) {
    Word* counts = elements<Word>(third).data();
    for_each_bin(values, edges, [=](std::size_t, Word bin) { ++counts[bin]; });
    return true;
  }
  const auto totals = elements<double>(Strided(third.end()));
  std::unique_ptr<double[]> partial;
  if (values.size() > kBlock) partial.reset(new (std::nothrow) double[totals.size()]());
  if (values.size() > kBlock && !partial) return false;
  for (std::size_t start = 0; start < values.size(); start += kBlock) {
    const double* weights = elements<double>(third).data() + start;
    double* sums = start ? partial.get() : totals.data();
    for_each_bin(values.subspan(start, std::min(kBlock, values.size() - start)), edges,
                 [=](std::size_t i, Word bin) { sums[bin] += weights[i]; });
    for (std::size_t bin = 0; start && bin < totals.size(); ++bin) {
      totals[bin] += std::exchange(sums[bin], 0.0);
    }
  }
  return true;
}

}  // namespace

LibraryRoutine find_library_routine(std::string_view name) {
  static constexpr std::pair<std::string_view, LibraryRoutine> kTable[] = {
      {"gufunc", gufunc<false>},
      {"gufunc_pair", gufunc<true>},
      {"checked_gufunc", quietly<gufunc<false>, FE_INVALID>},
      {"checked_gufunc_pair", quietly<gufunc<true>, FE_INVALID>},
      {"sort", quietly<sort>},
      {"argsort", quietly<argsort>},
      {"searchsorted_float64", searchsorted<double>},
      {"searchsorted_float32", searchsorted<float>},
      {"searchsorted_int64", searchsorted<std::int64_t>},
      {"searchsorted_int32", searchsorted<std::int32_t>},
      {"interp", quietly<interp>},
      {"correlate", quietly<correlate>},
      {"bincount", quietly<bincount>},
      {"histogram", quietly<histogram, kConditions>},
      {"contract_float64", quietly<contract<double>>},
      {"contract_float32", quietly<contract<float>>},
      {"contract_int64", contract<std::uint64_t>},
  };
  for (const auto& [known, routine] : kTable) {
    if (known == name) return routine;
  }
  return nullptr;
}

}  // namespace guardjit::runtime
