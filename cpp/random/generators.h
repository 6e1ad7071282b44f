// The memory of the generator objects, which neither NumPy nor CPython declares in a header.
//
// `has_known_layout` must pass for one object of a class before any other is read this way.
#pragma once

#include <Python.h>
#include <numpy/random/distributions.h>

#include <cstdint>

namespace guardjit::random {

// numpy.random.Generator
struct Generator {
  PyObject head;
  PyObject* bit_generator;
  bitgen_t bits;
  binomial_t binomial;
  PyObject* lock;
};

// numpy.random.RandomState
struct RandomState {
  PyObject head;
  void* methods;
  PyObject* bit_generator;
  bitgen_t bits;
  bitgen_t* own_bits;
  int has_spare_normal;
  double spare_normal;
  binomial_t binomial;
  PyObject* lock;
};

// _random.Random: the Mersenne Twister MT19937 of Matsumoto and Nishimura.
struct Twister {
  static constexpr int kWords = 624;

  PyObject head;
  int position;
  std::uint32_t words[kWords];

  std::uint32_t next() {
    if (position >= kWords) [[unlikely]]
      advance();
    std::uint32_t word = words[position++];
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680;
    word ^= word << 15 & 0xefc60000;
    return word ^ word >> 18;
  }
  void advance();
};

enum class Family { kGenerator, kRandomState, kTwister };

// Sets no error.
bool has_known_layout(Family family, PyObject* generator);

// The lock that NumPy holds while it draws. A Twister has none.
inline PyObject* lock_of(Family family, PyObject* generator) {
  if (family == Family::kGenerator) return reinterpret_cast<Generator*>(generator)->lock;
  return family == Family::kRandomState ? reinterpret_cast<RandomState*>(generator)->lock : nullptr;
}

}  // namespace guardjit::random
