#include "arrays/strided.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

namespace guardjit::runtime {
namespace {

// The addresses covered when only the axes that `counts` accepts move.
template <typename Filter>
Span span(Strided array, Filter counts) {
  const Word start = reinterpret_cast<Word>(array.data());
  Span result{start, start + array.item_size()};
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (!counts(axis)) continue;
    const Word reach = (array.shape()[axis] - 1) * array.strides()[axis];
    (reach < 0 ? result.low : result.high) += reach;
  }
  return result;
}

// Steps that are multiples of `period` leave an address the same modulo `period`. So two blocks of
// columns are apart if what their other axes cover is apart on that circle.
bool apart_modulo(Strided first, Strided second, Word period) {
  const auto residues = [period](Strided array) {
    return span(array, [&](int axis) { return array.strides()[axis] % period != 0; });
  };
  const Span a = residues(first), b = residues(second);
  const Word gap = ((b.low - a.low) % period + period) % period;
  return gap >= a.high - a.low && gap + (b.high - b.low) <= period;
}

template <std::size_t kSize>
void scatter_items(char* target, Word stride, const char* source, Word count) {
  for (Word i = 0; i < count; ++i) std::memcpy(target + i * stride, source + i * kSize, kSize);
}

void scatter_run(char* target, Word stride, const char* source, Word count, Word item_size) {
  if (stride == item_size) return void(std::memcpy(target, source, count * item_size));
  switch (item_size) {
    case 1:
      return scatter_items<1>(target, stride, source, count);
    case 2:
      return scatter_items<2>(target, stride, source, count);
    case 4:
      return scatter_items<4>(target, stride, source, count);
    case 8:
      return scatter_items<8>(target, stride, source, count);
    default:
      return scatter_items<16>(target, stride, source, count);
  }
}

const char* scatter_axis(Strided target, int axis, char* data, Word count, const char* source) {
  const Word stride = target.strides()[axis];
  if (axis + 1 == target.rank()) {
    scatter_run(data, stride, source, count, target.item_size());
    return source + count * target.item_size();
  }
  for (Word i = 0; i < count; ++i) {
    source = scatter_axis(target, axis + 1, data + i * stride, target.shape()[axis + 1], source);
  }
  return source;
}

// Calls `visit(element, offset)` in C order, with the offset that it has in a dense copy.
template <typename Visit>
Word each_item(Strided array, int axis, char* data, Word offset, Visit visit) {
  const Word count = array.shape()[axis], stride = array.strides()[axis], size = array.item_size();
  if (axis + 1 == array.rank()) {
    for (Word i = 0; i < count; ++i) visit(data + i * stride, offset + i * size);
    return offset + count * size;
  }
  for (Word i = 0; i < count; ++i) {
    offset = each_item(array, axis + 1, data + i * stride, offset, visit);
  }
  return offset;
}

}  // namespace

Span extent(Strided array) {
  return span(array, [](int) { return true; });
}

bool may_overlap(Strided first, Strided second) {
  if (first.bytes() == 0 || second.bytes() == 0) return false;
  const Span a = extent(first), b = extent(second);
  if (a.high <= b.low || b.high <= a.low) return false;
  for (const Strided array : {first, second}) {
    for (int axis = 0; axis < array.rank(); ++axis) {
      const Word period = std::abs(array.strides()[axis]);
      if (period > array.item_size() && apart_modulo(first, second, period)) return false;
    }
  }
  return true;
}

bool same_steps(Strided first, Strided second) {
  if (first.item_size() != second.item_size()) return false;
  for (int axis = 0; axis < first.rank(); ++axis) {
    if (first.shape()[axis] > 1 && first.strides()[axis] != second.strides()[axis]) return false;
  }
  return true;
}

Word row_extent(Strided array) {
  const Span row = span(array, [](int axis) { return axis > 0; });
  return row.high - row.low;
}

void scatter_rows(Strided target, Word start, Word stop, const char* source) {
  scatter_axis(target, 0, target.data() + start * target.strides()[0], stop - start, source);
}

void gather(Strided array, char* dense) {
  with_size(array.item_size(), [=](auto size) {
    each_item(array, 0, array.data(), 0,
              [=](const char* item, Word at) { std::memcpy(dense + at, item, size); });
  });
}

void scatter_changes(Strided target, const char* before, const char* after) {
  with_size(target.item_size(), [=](auto size) {
    each_item(target, 0, target.data(), 0, [=](char* item, Word at) {
      if (std::memcmp(before + at, after + at, size)) std::memcpy(item, after + at, size);
    });
  });
}

}  // namespace guardjit::runtime
