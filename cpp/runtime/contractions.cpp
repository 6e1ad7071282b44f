#include "runtime/contractions.h"

#include <array>
#include <cstdint>

namespace guardjit::runtime {
namespace {

template <typename T, int kFactors, int kLanes>
class Contraction {
 public:
  static bool run(const Word* layouts, bool is_joined) {
    return Contraction(layouts, is_joined).fill();
  }

 private:
  using Places = std::array<const char*, kFactors>;

  Contraction(const Word* layouts, bool is_joined)
      : shape_(Strided(layouts).shape()),
        last_(Strided(layouts).rank() - 1),
        is_joined_(is_joined) {
    for (int k = 0; k < kFactors; ++k, layouts = Strided(layouts).end()) {
      first_[k] = Strided(layouts).data();
      strides_[k] = Strided(layouts).strides();
    }
    result_ = reinterpret_cast<T*>(Strided(layouts).data());
  }

  bool fill() {
    for (int k = 0; is_joined_ && kLanes > 1 && k < kFactors; ++k) {
      if (strides_[k][last_ - 1] != strides_[k][last_] * shape_[last_]) return false;
    }
    last_ == 1 ? void(*result_ = total(first_)) : fill(0, first_);
    return true;
  }

  void fill(int axis, Places places) {
    for (Word i = 0; i < shape_[axis]; ++i, advance(places, axis)) {
      axis == last_ - 2 ? void(*result_++ = total(places)) : fill(axis + 1, places);
    }
  }

  void advance(Places& places, int axis) const {
#pragma GCC unroll 4
    for (int k = 0; k < kFactors; ++k) places[k] += strides_[k][axis];
  }

  T total(Places places) const {
    const Word rows = shape_[last_ - 1], columns = shape_[last_];
    if (kLanes > 1 && is_joined_) return run_sum(places, rows * columns, 0);
    T sum = 0;
    for (Word i = 0; i < rows; ++i, advance(places, last_ - 1)) {
      sum = is_joined_ ? run_sum(places, columns, sum) : sum + run_sum(places, columns, 0);
    }
    return sum;
  }

  T term(const Places& places, Word index) const {
    const auto factor = [&](int k) {
      return *reinterpret_cast<const T*>(places[k] + index * strides_[k][last_]);
    };
    T product = factor(0);
#pragma GCC unroll 4
    for (int k = 1; k < kFactors; ++k) product *= factor(k);
    return product;
  }

  // With several lanes, each four vectors are added from the last to the first.
  T run_sum(const Places& places, Word count, T carried) const {
    const Word unrolled = kLanes > 1 ? count - count % (4 * kLanes) : 0;
    T sums[kLanes] = {carried};
    for (Word at = 0; at < count; at += kLanes) {
      const Word start = at < unrolled ? at ^ 3 * kLanes : at;
#pragma GCC unroll 4
      for (int lane = 0; lane < kLanes; ++lane) {
        if (start + lane < count) sums[lane] += term(places, start + lane);
      }
    }
    if constexpr (kLanes == 4) return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    if constexpr (kLanes == 2) return sums[0] + sums[1];
    return sums[0];
  }

  const Word* shape_;
  int last_;
  bool is_joined_;
  Places first_;
  std::array<const Word*, kFactors> strides_;
  T* result_;
};

}  // namespace

template <typename T>
bool contract(Callee callee, const Word* layouts, Word count) {
  constexpr int kLanes = 16 / sizeof(T);
  constexpr std::array kInTurn{Contraction<T, 1, 1>::run, Contraction<T, 2, 1>::run,
                               Contraction<T, 3, 1>::run, Contraction<T, 4, 1>::run};
  const auto bits = reinterpret_cast<std::uintptr_t>(callee.data);
  if (bits & 1) return count == 2 && Contraction<T, 2, kLanes>::run(layouts, bits & 2);
  return count >= 1 && count <= 4 && kInTurn[count - 1](layouts, bits & 2);
}

template bool contract<float>(Callee, const Word*, Word);
template bool contract<double>(Callee, const Word*, Word);
template bool contract<std::uint64_t>(Callee, const Word*, Word);

}  // namespace guardjit::runtime
