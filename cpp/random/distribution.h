// A way to draw random numbers, and how to define one. compiler/ir/draws.py gives their meanings.
#pragma once

#include <bit>
#include <cfenv>
#include <cmath>
#include <span>
#include <string_view>
#include <type_traits>

#include "random/generators.h"

namespace guardjit::random {

constexpr int kMostParameters = 3;

union Number {
  double real;
  std::int64_t integer;
};

// The parameters and results of many draws. Each parameter is a dense array, or has a length of
// one and is used throughout.
struct Batch {
  std::span<const Number> parameters[kMostParameters];
  std::span<Number> results;
  bool minds_underflow = false;
};

// Both functions give false, having drawn nothing, unless they are sure that the library would
// accept the parameters without a warning. They leave the floating-point flags as they were.
struct Distribution {
  std::string_view name;
  Family family;
  bool (*one)(PyObject* generator, Number* parameters);  // The result replaces the first.
  bool (*many)(PyObject* generator, const Batch& batch);
};

// Null if there is none of that name. NumPy's need `load_numpy` to have passed.
const Distribution* find_distribution(std::string_view name);

std::span<const Distribution> generator_distributions();
std::span<const Distribution> legacy_distributions();
std::span<const Distribution> twister_distributions();

// No library reports the conditions that it meets while it draws.
class KeptFlags {
 public:
  KeptFlags() = default;
  KeptFlags(const KeptFlags&) = delete;
  ~KeptFlags() {
    if (const int added = std::fetestexcept(kConditions) & ~before_) std::feclearexcept(added);
  }

 private:
  static constexpr int kConditions = FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID;
  int before_ = std::fetestexcept(kConditions);
};

using Parameters = const Number*;

inline bool is_positive(Number x) { return x.real > 0 && std::isfinite(x.real); }
inline bool is_unsigned(Number x) { return !std::signbit(x.real) && std::isfinite(x.real); }

// Zero, or so far from both ends of the range that scaling a draw by it meets no condition.
inline bool is_moderate(Number x) {
  const std::uint64_t magnitude = std::bit_cast<std::uint64_t>(x.real) << 1;
  return magnitude == 0 || (magnitude >> 53) - (1023 - 500) < 1000;
}

constexpr auto kAlways = [](Parameters) { return true; };
constexpr auto kNever = [](Parameters) { return false; };
constexpr auto kModerate = [](Parameters p) { return is_moderate(p[0]); };
constexpr auto kBothModerate = [](Parameters p) { return is_moderate(p[0]) && is_moderate(p[1]); };
constexpr auto kPositive = [](Parameters p) { return is_positive(p[0]); };
constexpr auto kBothPositive = [](Parameters p) { return is_positive(p[0]) && is_positive(p[1]); };
constexpr auto kUnsigned = [](Parameters p) { return is_unsigned(p[0]); };
constexpr auto kBothUnsigned = [](Parameters p) { return is_unsigned(p[0]) && is_unsigned(p[1]); };
constexpr auto kLocationAndScale = [](Parameters p) { return is_unsigned(p[1]); };

template <typename State>
constexpr Family kFamilyOf = std::is_same_v<State, Generator>     ? Family::kGenerator
                             : std::is_same_v<State, RandomState> ? Family::kRandomState
                                                                  : Family::kTwister;

// Independent draws. The three classes are those of lambdas that capture nothing.
template <typename State, typename Accepts, typename Sample, typename IsQuiet>
struct Independent {
  static Number sample(PyObject* generator, Parameters parameters) {
    const auto drawn = Sample()(*reinterpret_cast<State*>(generator), parameters);
    if constexpr (std::is_floating_point_v<decltype(drawn)>) {
      return {.real = drawn};
    } else {
      return {.integer = static_cast<std::int64_t>(drawn)};
    }
  }

  static bool one(PyObject* generator, Number* parameters) {
    if (!IsQuiet()(parameters)) return one_keeping_flags(generator, parameters);
    if (!Accepts()(parameters)) return false;
    parameters[0] = sample(generator, parameters);
    return true;
  }

  [[gnu::noinline]] static bool one_keeping_flags(PyObject* generator, Number* parameters) {
    Batch batch{{}, {parameters, 1}};
    for (int k = 0; k < kMostParameters; ++k) batch.parameters[k] = {parameters + k, 1};
    return many(generator, batch);
  }

  static bool many(PyObject* generator, const Batch& batch) {
    const KeptFlags kept;
    return fill(generator, batch);
  }

  // Not inlined, so that no arithmetic moves past the reading of the flags.
  [[gnu::noinline]] static bool fill(PyObject* generator, const Batch& batch) {
    Number present[kMostParameters] = {};
    bool varies = false;
    const auto select = [&](std::size_t index) {
      for (int k = 0; k < kMostParameters; ++k) {
        const std::span<const Number> all = batch.parameters[k];
        if (!all.empty()) present[k] = all[all.size() > 1 ? index : 0];
        varies |= all.size() > 1;
      }
      return present;
    };
    if (!Accepts()(select(0))) return false;
    for (std::size_t i = 1; varies && i < batch.results.size(); ++i) {
      if (!Accepts()(select(i))) return false;
    }
    for (std::size_t i = 0; i < batch.results.size(); ++i) {
      batch.results[i] = sample(generator, varies ? select(i) : present);
    }
    return true;
  }
};

// `IsQuiet` passes the parameters for which no flag can be raised, which saves looking.
template <typename State, typename Accepts, typename Sample, typename IsQuiet = decltype(kNever)>
constexpr Distribution independent(std::string_view name, Accepts, Sample, IsQuiet = {}) {
  using Draws = Independent<State, Accepts, Sample, IsQuiet>;
  return {name, kFamilyOf<State>, Draws::one, Draws::many};
}

// Draws that depend on each other, or on the whole of an array.
template <typename State, bool (*kFill)(bitgen_t*, const Batch&)>
constexpr Distribution joint(std::string_view name) {
  return {name, kFamilyOf<State>, nullptr, [](PyObject* generator, const Batch& batch) {
            const KeptFlags kept;
            return kFill(&reinterpret_cast<State*>(generator)->bits, batch);
          }};
}

}  // namespace guardjit::random
