// Python's integer arithmetic within 64 bits. No result means overflow or division by zero.
#pragma once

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

}  // namespace guardjit
