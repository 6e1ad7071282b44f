// The methods of RandomState. NumPy has frozen their streams, but exports no code for those in
// which they differ from Generator's, so the published algorithms are written out here.
#include <algorithm>
#include <utility>

#include "random/legacy_binomial.h"
#include "random/numpy_library.h"

namespace guardjit::random {
namespace {

double uniform(RandomState& state) { return next_real(&state.bits); }

double exponential(RandomState& state) { return -std::log(1.0 - uniform(state)); }

// Marsaglia's polar method, which gives two at a time.
double normal(RandomState& state) {
  if (std::exchange(state.has_spare_normal, 0)) return std::exchange(state.spare_normal, 0.0);
  for (;;) {
    const double x = 2.0 * uniform(state) - 1.0;
    const double y = 2.0 * uniform(state) - 1.0;
    const double squared = x * x + y * y;
    if (squared >= 1.0 || squared == 0.0) continue;
    const double stretch = std::sqrt(-2.0 * std::log(squared) / squared);
    state.spare_normal = stretch * x;
    state.has_spare_normal = 1;
    return stretch * y;
  }
}

double gamma_below_one(RandomState& state, double shape) {
  for (;;) {
    const double level = uniform(state);
    const double bound = exponential(state);
    const bool is_tail = level > 1.0 - shape;
    const double excess = is_tail ? -std::log((1.0 - level) / shape) : 0.0;
    const double x = std::pow(is_tail ? 1.0 - shape + shape * excess : level, 1.0 / shape);
    if (x <= bound + excess) return x;
  }
}

// From a shape of one up, by Marsaglia and Tsang's method.
double gamma(RandomState& state, double shape) {
  if (shape == 0.0) return 0.0;
  if (shape == 1.0) return exponential(state);
  if (shape < 1.0) return gamma_below_one(state, shape);
  const double d = shape - 1.0 / 3.0, c = 1.0 / std::sqrt(9.0 * d);
  for (;;) {
    const double x = normal(state), root = 1.0 + c * x;
    if (root <= 0.0) continue;
    const double v = root * root * root, level = uniform(state);
    if (level < 1.0 - 0.0331 * (x * x) * (x * x) ||
        std::log(level) < 0.5 * x * x + d * (1.0 - v + std::log(v))) {
      return d * v;
    }
  }
}

// A ratio of gammas or, for small shapes, Johnk's method.
double beta(RandomState& state, double a, double b) {
  if (a > 1.0 || b > 1.0) {
    const double part = gamma(state, a);
    return part / (part + gamma(state, b));
  }
  for (;;) {
    const double u = uniform(state);
    const double v = uniform(state);
    const double x = std::pow(u, 1.0 / a), total = x + std::pow(v, 1.0 / b);
    if (total > 1.0) continue;
    if (total > 0.0) return x / total;
    const double log_x = std::log(u) / a, log_y = std::log(v) / b, top = std::max(log_y, log_x);
    return std::exp(log_x - top - std::log(std::exp(log_x - top) + std::exp(log_y - top)));
  }
}

#define GUARDJIT_LEGACY(name, accepts, quiet, ...) \
  independent<RandomState>(                        \
      "RandomState." #name, accepts,               \
      [](RandomState& state, [[maybe_unused]] Parameters p) { return __VA_ARGS__; }, quiet)

constexpr auto kFiniteRange = [](Parameters p) { return std::isfinite(p[1].real - p[0].real); };

std::uint64_t masked(RandomState& state, std::uint64_t first, std::uint64_t last) {
  const std::uint64_t range = last - first;
  const std::uint64_t mask = range ? ~std::uint64_t{0} >> std::countl_zero(range) : 0;
  return numpy.bounded_uint64(&state.bits, first, range, mask, /*use_masked=*/true);
}

double cauchy(RandomState& state) {
  const double numerator = normal(state);
  return numerator / normal(state);
}

double student(RandomState& state, double freedom) {
  const double numerator = normal(state);
  return std::sqrt(freedom / 2) * numerator / std::sqrt(gamma(state, freedom / 2));
}

double variance_ratio(RandomState& state, double above, double below) {
  const double numerator = 2.0 * gamma(state, above / 2.0) * below;
  return numerator / (2.0 * gamma(state, below / 2.0) * above);
}

// For a large chance both generators search, and for a small one they invert differently.
std::int64_t geometric(RandomState& state, double chance) {
  if (chance >= 1.0 / 3.0) return numpy.geometric(&state.bits, chance);
  return static_cast<std::int64_t>(std::ceil(std::log1p(-uniform(state)) / std::log(1 - chance)));
}

// Beyond these limits the results depend on how integers overflow and round.
constexpr auto kChance = [](Parameters p) { return p[0].real > 1e-15 && p[0].real <= 1; };
constexpr auto kTrials = [](Parameters p) {
  return p[0].integer >= 0 && p[0].integer >> 50 == 0 && is_unsigned(p[1]) && p[1].real <= 1;
};

constexpr Distribution kTable[] = {
    GUARDJIT_LEGACY(random, kAlways, kAlways, uniform(state)),
    GUARDJIT_LEGACY(uniform, kFiniteRange, kBothModerate,
                    numpy.uniform(&state.bits, p[0].real, p[1].real - p[0].real)),
    GUARDJIT_LEGACY(integers, kOrdered, kAlways, masked(state, p[0].integer, p[1].integer)),
    GUARDJIT_LEGACY(standard_normal, kAlways, kAlways, normal(state)),
    GUARDJIT_LEGACY(normal, kLocationAndScale, kBothModerate,
                    p[0].real + p[1].real * normal(state)),
    GUARDJIT_LEGACY(standard_exponential, kAlways, kAlways, exponential(state)),
    GUARDJIT_LEGACY(exponential, kUnsigned, kModerate, p[0].real* exponential(state)),
    GUARDJIT_LEGACY(beta, kBothPositive, kNever, beta(state, p[0].real, p[1].real)),
    GUARDJIT_LEGACY(binomial, kTrials, kNever,
                    legacy_binomial(&state.bits, p[0].integer, p[1].real)),
    GUARDJIT_LEGACY(f, kBothPositive, kNever, variance_ratio(state, p[0].real, p[1].real)),
    GUARDJIT_LEGACY(geometric, kChance, kNever, geometric(state, p[0].real)),
    GUARDJIT_LEGACY(power, kPositive, kNever,
                    std::pow(1 - std::exp(-exponential(state)), 1.0 / p[0].real)),
    GUARDJIT_LEGACY(chisquare, kPositive, kNever, 2.0 * gamma(state, p[0].real / 2.0)),
    GUARDJIT_LEGACY(gamma, kBothUnsigned, kNever, p[1].real* gamma(state, p[0].real)),
    GUARDJIT_LEGACY(gumbel, kLocationAndScale, kNever,
                    numpy.gumbel(&state.bits, p[0].real, p[1].real)),
    GUARDJIT_LEGACY(laplace, kLocationAndScale, kNever,
                    numpy.laplace(&state.bits, p[0].real, p[1].real)),
    GUARDJIT_LEGACY(logistic, kLocationAndScale, kNever,
                    numpy.logistic(&state.bits, p[0].real, p[1].real)),
    GUARDJIT_LEGACY(lognormal, kLocationAndScale, kNever,
                    std::exp(p[0].real + p[1].real * normal(state))),
    GUARDJIT_LEGACY(pareto, kPositive, kNever, std::exp(exponential(state) / p[0].real) - 1),
    GUARDJIT_LEGACY(poisson, kRate, kNever, numpy.poisson(&state.bits, p[0].real)),
    GUARDJIT_LEGACY(rayleigh, kUnsigned, kNever,
                    p[0].real* std::sqrt(-2.0 * std::log1p(-uniform(state)))),
    GUARDJIT_LEGACY(standard_cauchy, kAlways, kNever, cauchy(state)),
    GUARDJIT_LEGACY(standard_gamma, kUnsigned, kNever, gamma(state, p[0].real)),
    GUARDJIT_LEGACY(standard_t, kPositive, kNever, student(state, p[0].real)),
    GUARDJIT_LEGACY(triangular, kTriangle, kNever,
                    numpy.triangular(&state.bits, p[0].real, p[1].real, p[2].real)),
    GUARDJIT_LEGACY(weibull, kPositive, kNever, std::pow(exponential(state), 1.0 / p[0].real)),
    joint<RandomState, permutation>("RandomState.permutation"),
    joint<RandomState, weighted_indices>("RandomState.weighted_indices"),
};

}  // namespace

std::span<const Distribution> legacy_distributions() { return kTable; }

}  // namespace guardjit::random
