// Arrays as machine code describes them to the runtime, and what can be told from that alone.
#pragma once

#include <type_traits>

#include "arrays/numpy_api.h"

namespace guardjit::runtime {

// Reads the words: data, item size, rank, the sizes, the strides in bytes.
class Strided {
 public:
  explicit Strided(const Word* words) : words_(words) {}

  char* data() const { return reinterpret_cast<char*>(words_[0]); }
  Word item_size() const { return words_[1]; }
  int rank() const { return static_cast<int>(words_[2]); }
  const Word* shape() const { return words_ + 3; }
  const Word* strides() const { return shape() + rank(); }
  const Word* end() const { return strides() + rank(); }

  // The size of a dense copy, or -1 if that overflows.
  Word bytes() const {
    Word total = item_size();
    for (int axis = 0; axis < rank(); ++axis) {
      if (__builtin_mul_overflow(total, shape()[axis], &total)) return -1;
    }
    return total;
  }

 private:
  const Word* words_;
};

// Calls `action` with `size`, as a constant if it is a common one.
template <typename Action>
void with_size(Word size, Action action) {
  if (size == 1) return action(std::integral_constant<Word, 1>());
  if (size == 4) return action(std::integral_constant<Word, 4>());
  if (size == 8) return action(std::integral_constant<Word, 8>());
  if (size == 16) return action(std::integral_constant<Word, 16>());
  action(size);
}

struct Span {
  Word low, high;  // Addresses; `high` is past the end.
};

// Of an array that is not empty.
Span extent(Strided array);

// False only if no address belongs to both. See also `may_be_mapped_twice`.
bool may_overlap(Strided first, Strided second);

// Whether two arrays of one shape step through memory alike.
bool same_steps(Strided first, Strided second);

// The bytes from the lowest to the highest that one index of the first axis covers.
Word row_extent(Strided array);

// Fills the rows [start, stop) of `target` from memory in C order.
void scatter_rows(Strided target, Word start, Word stop, const char* source);

// Copies the elements to memory in C order.
void gather(Strided array, char* dense);

// Stores the elements of `after` that differ from those of `before`. Both are in C order.
void scatter_changes(Strided target, const char* before, const char* after);

}  // namespace guardjit::runtime
