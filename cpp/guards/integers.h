// Python's integer arithmetic within 64 bits. No result means overflow, or that Python raises.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

namespace guardjit {

inline std::optional<int64_t> checked_add(int64_t left, int64_t right) {
  int64_t sum;
  return __builtin_add_overflow(left, right, &sum) ? std::nullopt : std::optional(sum);
}

inline std::optional<int64_t> checked_subtract(int64_t left, int64_t right) {
  int64_t rest;
  return __builtin_sub_overflow(left, right, &rest) ? std::nullopt : std::optional(rest);
}

inline std::optional<int64_t> checked_multiply(int64_t left, int64_t right) {
  int64_t product;
  return __builtin_mul_overflow(left, right, &product) ? std::nullopt : std::optional(product);
}

inline std::optional<int64_t> floor_divide(int64_t left, int64_t right) {
  if (right == 0) return {};
  if (right == -1) return checked_subtract(0, left);
  return left / right - (left % right != 0 && (left < 0) != (right < 0));
}

inline std::optional<int64_t> floor_modulo(int64_t left, int64_t right) {
  if (right == 0) return {};
  if (right == -1) return 0;
  const int64_t rest = left % right;
  return rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
}

inline std::optional<int64_t> shift_left(int64_t value, int64_t count) {
  if (count < 0) return {};
  if (count > 63) return value == 0 ? std::optional(value) : std::nullopt;
  const int64_t shifted = value << count;
  return shifted >> count == value ? std::optional(shifted) : std::nullopt;
}

inline std::optional<int64_t> shift_right(int64_t value, int64_t count) {
  if (count < 0) return {};
  return value >> std::min<int64_t>(count, 63);
}

inline int64_t bit_length(int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  return static_cast<int64_t>(std::bit_width(value < 0 ? 0 - bits : bits));
}

}  // namespace guardjit
