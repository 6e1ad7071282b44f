#include "runtime/numpy_loops.h"

#include <algorithm>
#include <cstring>

#include "arrays/float_errors.h"
#include "runtime/launch.h"

namespace guardjit::runtime {
namespace {

struct Product {
  PyUFuncGenericFunction loop;
  void* data;
  Strided operands[3];
  Word sizes[4];  // Of the innermost batch axis, then rows, terms and columns.
  Word steps[9];  // Along that batch axis for each operand, then along each one's own two axes.

  void run(int axis, char* left, char* right, char* out) const {
    if (axis >= operands[2].rank() - 3) {
      char* pointers[] = {left, right, out};
      return call_loop(loop, data, pointers, sizes, steps);
    }
    const auto stride = [&](int operand) { return operands[operand].strides()[axis]; };
    for (Word i = 0; i < operands[2].shape()[axis]; ++i) {
      run(axis + 1, left + i * stride(0), right + i * stride(1), out + i * stride(2));
    }
  }
};

}  // namespace

void call_loop(PyUFuncGenericFunction loop, void* data, char** operands, const Word* sizes,
               const Word* steps) {
  const int before = raised_flags();
  loop(operands, sizes, steps, data);
  if (const int lost = before ? before & ~raised_flags() : 0) std::feraiseexcept(lost);
}

void reduce_with_loop(PyUFuncGenericFunction loop, void* data, char* result, char* run, Word count,
                      Word stride, Word item_size, Word buffer) {
  std::memcpy(result, run, item_size);
  for (Word start = 1, stop = 0; start < count; start = stop) {
    stop = buffer ? std::min(stop + buffer, count) : count;
    char* operands[] = {result, run + start * stride, result};
    const Word length = stop - start, steps[] = {0, stride, 0};
    call_loop(loop, data, operands, &length, steps);
  }
}

Word search_run(PyArray_ArgFunc* search, char* run, Word count) {
  Word position = 0;
  search(run, count, &position, nullptr);
  return position;
}

Word search_floats(PyArray_ArgFunc* search, char* run, Word count) {
  const int before = raised_flags();
  const Word position = search_run(search, run, count);
  if (raised_flags() != before) {
    std::feclearexcept(kConditions);
    std::feraiseexcept(before);
  }
  return position;
}

bool multiply_matrices(Activation& activation, PyUFuncGenericFunction loop, void* data,
                       const Word* operands, bool may_poll) {
  const Strided left(operands), right(left.end()), out(right.end());
  const Word bytes = out.bytes();
  if (bytes == 0) return true;
  const int rows = out.rank() - 2, columns = rows + 1;
  const Word terms = left.shape()[columns], batch = rows ? out.shape()[rows - 1] : 1;
  Product product{
      loop, data, {left, right, out}, {batch, out.shape()[rows], terms, out.shape()[columns]}, {}};
  for (int i = 0; i < 3; ++i) {
    // NumPy passes a step of zero along an axis of size one, and its choice of routine sees that.
    const auto step = [&](int axis) {
      return product.operands[i].shape()[axis] == 1 ? 0 : product.operands[i].strides()[axis];
    };
    product.steps[i] = rows ? step(rows - 1) : 0;
    product.steps[3 + 2 * i] = step(rows);
    product.steps[4 + 2 * i] = step(columns);
  }
  Word work;
  if (__builtin_mul_overflow(bytes / 8, terms, &work) || work >= kWorthDroppingGil) {
    if (may_poll && activation.must_exit_before_long_work()) return false;
    activation.drop_gil();
  }
  product.run(0, left.data(), right.data(), out.data());
  if (!activation.has_stray_error()) return true;
  activation.need_gil();
  PyErr_Clear();  // Python will meet it again.
  return false;
}

}  // namespace guardjit::runtime
