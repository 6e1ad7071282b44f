// Guards do Python's arithmetic, checked here against 128-bit integers at every edge.
#include <cassert>
#include <limits>

#include "guards/integers.h"

namespace {

using Wide = __int128;
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
constexpr int64_t kMost = std::numeric_limits<int64_t>::max();

std::optional<int64_t> narrow(Wide value) {
  if (value < kLeast || value > kMost) return {};
  return static_cast<int64_t>(value);
}

void check_division(int64_t left, int64_t right) {
  const std::optional<int64_t> rest = guardjit::floor_modulo(left, right);
  if (right == 0) {
    assert(!rest && !guardjit::floor_divide(left, right));
    return;
  }
  assert(right > 0 ? 0 <= *rest && *rest < right : right < *rest && *rest <= 0);
  assert((Wide{left} - *rest) % right == 0);
  assert(guardjit::floor_divide(left, right) == narrow((Wide{left} - *rest) / right));
}

void check_shifts(int64_t value, int64_t count) {
  if (count < 0) {
    assert(!guardjit::shift_left(value, count) && !guardjit::shift_right(value, count));
    return;
  }
  const int64_t enough = std::min<int64_t>(count, 64);
  assert(guardjit::shift_left(value, count) == narrow(Wide{value} << enough));
  assert(guardjit::shift_right(value, count) == narrow(Wide{value} >> enough));
}

}  // namespace

int main() {
  constexpr int64_t kEdges[] = {kLeast, kLeast + 1, -7, -2, -1, 0,         1,
                                2,      7,          62, 63, 64, 1LL << 32, kMost};
  for (int64_t left : kEdges) {
    for (int64_t right : kEdges) {
      assert(guardjit::checked_add(left, right) == narrow(Wide{left} + right));
      assert(guardjit::checked_subtract(left, right) == narrow(Wide{left} - right));
      assert(guardjit::checked_multiply(left, right) == narrow(Wide{left} * right));
      check_division(left, right);
      check_shifts(left, right);
    }
  }
}
