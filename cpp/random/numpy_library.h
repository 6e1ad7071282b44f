// The distributions of the installed NumPy: the C API that its module `_generator` exports.
#pragma once

#include "random/distribution.h"

// clang-format off
#define GUARDJIT_NUMPY_DISTRIBUTIONS(X)                                                          \
  X(beta) X(binomial) X(bounded_uint64) X(chisquare) X(exponential) X(f) X(gamma) X(geometric)   \
  X(gumbel) X(interval) X(laplace) X(logistic) X(lognormal) X(normal) X(pareto) X(poisson)       \
  X(power) X(rayleigh) X(standard_cauchy) X(standard_exponential) X(standard_gamma)              \
  X(standard_normal) X(standard_t) X(triangular) X(uniform) X(vonmises) X(wald) X(weibull)
// clang-format on

namespace guardjit::random {

struct NumpyLibrary {
#define GUARDJIT_MEMBER(name) decltype(&random_##name) name;
  GUARDJIT_NUMPY_DISTRIBUTIONS(GUARDJIT_MEMBER)
#undef GUARDJIT_MEMBER
};

inline NumpyLibrary numpy;

// Fills `numpy` from a shared library that is loaded already. False if any function is missing.
bool load_numpy(const char* path);

inline double next_real(bitgen_t* bits) { return bits->next_double(bits->state); }

// The parameters that Generator and RandomState both accept.
constexpr auto kOrdered = [](Parameters p) { return p[0].integer <= p[1].integer; };
constexpr auto kRate = [](Parameters p) { return is_unsigned(p[0]) && p[0].real < 1e18; };
constexpr auto kTriangle = [](Parameters p) {
  return p[0].real <= p[1].real && p[1].real <= p[2].real && p[0].real < p[2].real;
};

// A random order of the indices of the results.
bool permutation(bitgen_t* bits, const Batch& batch);

// Indices into the first parameter, which holds their probabilities.
bool weighted_indices(bitgen_t* bits, const Batch& batch);

// Distinct indices below the first parameter, in a random order, as Generator.choice picks them.
bool distinct_indices(bitgen_t* bits, const Batch& batch);

}  // namespace guardjit::random
