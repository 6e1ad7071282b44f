#include "random/legacy_binomial.h"

#include <algorithm>
#include <cstdlib>

#include "random/numpy_library.h"

namespace guardjit::random {
namespace {

using Count = std::int64_t;

Count by_inversion(bitgen_t* bits, Count n, double p) {
  const double q = 1.0 - p, none = std::exp(n * std::log(q)), mean = n * p;
  const auto most = static_cast<Count>(std::min<double>(n, mean + 10.0 * std::sqrt(mean * q + 1)));
  for (;;) {
    double level = next_real(bits), mass = none;
    for (Count k = 0; k <= most;) {
      if (!(level > mass)) return k;
      level -= mass;
      ++k;
      mass = (n - k + 1) * p * mass / (k * q);
    }
  }
}

// The series for the error of Stirling's formula, with the coefficients that the stream depends on.
double stirling(double x) {
  const double square = x * x;
  return (13680. - (462. - (132. - (99. - 140. / square) / square) / square) / square) / x /
         166320.;
}

// Whether `level` is at most the ratio of the mass at `k` to that at the mode.
bool is_accepted(Count n, double p, Count mode, Count k, double level) {
  const double q = 1.0 - p, variance = n * p * q;
  const Count distance = std::abs(k - mode);
  if (distance <= 20 || distance >= variance / 2.0 - 1) {
    const double odds = p / q, top = odds * (n + 1);
    double ratio = 1.0;
    for (Count i = mode + 1; i <= k; ++i) ratio *= top / i - odds;
    for (Count i = k + 1; i <= mode; ++i) ratio /= top / i - odds;
    return !(level > ratio);
  }
  const double slack =
      distance / variance * ((distance * (distance / 3.0 + 0.625) + 1.0 / 6.0) / variance + 0.5);
  const double centre = -distance * distance / (2 * variance), height = std::log(level);
  if (height < centre - slack) return true;
  if (height > centre + slack) return false;
  const double x = k + 1, f = mode + 1, z = n + 1 - mode, w = n - k + 1;
  return !(height > (mode + 0.5) * std::log(f / x) + (n - mode + 0.5) * std::log(z / w) +
                        (k - mode) * std::log(w * p / (x * q)) + stirling(f) + stirling(z) +
                        stirling(x) + stirling(w));
}

// Kachitvichyanukul and Schmeiser's BTPE: rejection from a triangle, two parallelograms and two
// exponential tails.
Count by_rejection(bitgen_t* bits, Count n, double p) {
  const double q = 1.0 - p, peak = n * p + p;
  const auto mode = static_cast<Count>(std::floor(peak));
  const double radius = std::floor(2.195 * std::sqrt(n * p * q) - 4.6 * q) + 0.5;
  const double middle = mode + 0.5, left = middle - radius, right = middle + radius;
  const double height = 0.134 + 20.5 / (15.3 + mode);
  const auto rate = [](double a) { return a * (1.0 + a / 2.0); };
  const double left_rate = rate((peak - left) / (peak - left * p));
  const double right_rate = rate((right - peak) / (right * q));
  const double body = radius * (1.0 + 2.0 * height), with_left = body + height / left_rate;
  const double area = with_left + height / right_rate;
  for (;;) {
    const double u = next_real(bits) * area;
    double v = next_real(bits), place;
    if (u <= radius) return static_cast<Count>(std::floor(middle - radius * v + u));
    if (u <= body) {
      place = left + (u - radius) / height;
      v = v * height + 1.0 - std::fabs(mode - place + 0.5) / radius;
      if (v > 1.0) continue;
    } else {
      if (v == 0.0) continue;
      const bool is_left = u <= with_left;
      place = is_left ? left + std::log(v) / left_rate : right - std::log(v) / right_rate;
      if (place < 0 || std::floor(place) > n) continue;
      v = is_left ? v * (u - body) * left_rate : v * (u - with_left) * right_rate;
    }
    const auto k = static_cast<Count>(std::floor(place));
    if (is_accepted(n, p, mode, k, v)) return k;
  }
}

}  // namespace

std::int64_t legacy_binomial(bitgen_t* bits, std::int64_t trials, double chance) {
  const double p = chance <= 0.5 ? chance : 1.0 - chance;
  const Count count = (p * trials <= 30.0 ? by_inversion : by_rejection)(bits, trials, p);
  return chance <= 0.5 ? count : trials - count;
}

}  // namespace guardjit::random
