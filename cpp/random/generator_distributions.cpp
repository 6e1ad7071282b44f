// The methods of Generator. NumPy's own functions do the drawing.
#include "random/numpy_library.h"

namespace guardjit::random {
namespace {

// Applies one of NumPy's functions to as many real parameters as it takes.
template <auto kMember>
constexpr auto kCalls = [](Generator& state, Parameters p) {
  const auto function = numpy.*kMember;
  if constexpr (std::is_invocable_v<decltype(function), bitgen_t*>) {
    return function(&state.bits);
  } else if constexpr (std::is_invocable_v<decltype(function), bitgen_t*, double>) {
    return function(&state.bits, p[0].real);
  } else if constexpr (std::is_invocable_v<decltype(function), bitgen_t*, double, double>) {
    return function(&state.bits, p[0].real, p[1].real);
  } else {
    return function(&state.bits, p[0].real, p[1].real, p[2].real);
  }
};

#define GUARDJIT_EXPORTED(name, accepts, quiet) \
  independent<Generator>("Generator." #name, accepts, kCalls<&NumpyLibrary::name>, quiet)

constexpr auto kProbability = [](Parameters p) { return p[0].real > 0 && p[0].real <= 1; };

constexpr Distribution kTable[] = {
    independent<Generator>(
        "Generator.random", kAlways,
        [](Generator& state, Parameters) { return next_real(&state.bits); }, kAlways),
    independent<Generator>(
        "Generator.uniform", [](Parameters p) { return is_unsigned({p[1].real - p[0].real}); },
        [](Generator& state, Parameters p) {
          return numpy.uniform(&state.bits, p[0].real, p[1].real - p[0].real);
        },
        kBothModerate),
    independent<Generator>(
        "Generator.integers", kOrdered,
        [](Generator& state, Parameters p) {
          const std::uint64_t first = p[0].integer, last = p[1].integer;
          return numpy.bounded_uint64(&state.bits, first, last - first, 0, /*use_masked=*/false);
        },
        kAlways),
    independent<Generator>(
        "Generator.binomial",
        [](Parameters p) { return p[0].integer >= 0 && is_unsigned(p[1]) && p[1].real <= 1; },
        [](Generator& state, Parameters p) {
          return numpy.binomial(&state.bits, p[1].real, p[0].integer, &state.binomial);
        }),
    GUARDJIT_EXPORTED(standard_normal, kAlways, kAlways),
    GUARDJIT_EXPORTED(normal, kLocationAndScale, kBothModerate),
    GUARDJIT_EXPORTED(standard_exponential, kAlways, kAlways),
    GUARDJIT_EXPORTED(exponential, kUnsigned, kModerate),
    GUARDJIT_EXPORTED(beta, kBothPositive, kNever),
    GUARDJIT_EXPORTED(chisquare, kPositive, kNever),
    GUARDJIT_EXPORTED(f, kBothPositive, kNever),
    GUARDJIT_EXPORTED(gamma, kBothUnsigned, kNever),
    GUARDJIT_EXPORTED(geometric, kProbability, kNever),
    GUARDJIT_EXPORTED(gumbel, kLocationAndScale, kNever),
    GUARDJIT_EXPORTED(laplace, kLocationAndScale, kNever),
    GUARDJIT_EXPORTED(logistic, kLocationAndScale, kNever),
    GUARDJIT_EXPORTED(lognormal, kLocationAndScale, kNever),
    GUARDJIT_EXPORTED(pareto, kPositive, kNever),
    GUARDJIT_EXPORTED(poisson, kRate, kNever),
    GUARDJIT_EXPORTED(power, kPositive, kNever),
    GUARDJIT_EXPORTED(rayleigh, kUnsigned, kNever),
    GUARDJIT_EXPORTED(standard_cauchy, kAlways, kNever),
    GUARDJIT_EXPORTED(standard_gamma, kUnsigned, kNever),
    GUARDJIT_EXPORTED(standard_t, kPositive, kNever),
    GUARDJIT_EXPORTED(triangular, kTriangle, kNever),
    GUARDJIT_EXPORTED(vonmises, kLocationAndScale, kNever),
    GUARDJIT_EXPORTED(wald, kBothPositive, kNever),
    GUARDJIT_EXPORTED(weibull, kUnsigned, kNever),
    joint<Generator, permutation>("Generator.permutation"),
    joint<Generator, weighted_indices>("Generator.weighted_indices"),
    joint<Generator, distinct_indices>("Generator.distinct_indices"),
};

}  // namespace

std::span<const Distribution> generator_distributions() { return kTable; }

}  // namespace guardjit::random
