#include "arrays/memo.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace guardjit::runtime {
namespace {

using Clock = std::chrono::steady_clock;

// A call is worth remembering if it takes this long, and a nanosecond for every so many bytes.
constexpr Word kLeastNanoseconds = 150, kBytesPerNanosecond = 2;

template <typename Visit>
bool each_run(Strided array, int axis, const char* data, Visit& visit) {
  if (axis == array.rank()) return visit(data, array.item_size());
  const Word size = array.shape()[axis], stride = array.strides()[axis];
  if (axis == array.rank() - 1 && stride == array.item_size()) return visit(data, size * stride);
  for (Word i = 0; i < size; ++i) {
    if (!each_run(array, axis + 1, data + i * stride, visit)) return false;
  }
  return true;
}

// Calls `visit(data, bytes)` on the layout and the elements of each operand, until it gives false.
template <typename Visit>
bool each_run(Operands operands, Visit visit) {
  for (Strided array(operands.layouts); operands.count--; array = Strided(array.end())) {
    const auto* extents = reinterpret_cast<const char*>(array.shape());
    if (!visit(extents, 2 * array.rank() * sizeof(Word))) return false;
    if (array.bytes() && !each_run(array, 0, array.data(), visit)) return false;
  }
  return true;
}

Strided result_of(Operands operands) {
  while (operands.count--) operands.layouts = Strided(operands.layouts).end();
  return Strided(operands.layouts);
}

// Whether copies can stand for it: it is made of numbers, and of dense arrays that share no memory.
bool is_copyable(PyObject* result, std::vector<Span>& taken, Word& bytes) {
  if (PyTuple_Check(result)) {
    PyObject** items = PySequence_Fast_ITEMS(result);
    return std::all_of(items, items + Py_SIZE(result),
                       [&](PyObject* item) { return is_copyable(item, taken, bytes); });
  }
  if (!PyArray_CheckExact(result)) return PyArray_IsAnyScalar(result);
  PyArrayObject* array = as_array(result);
  const Word low = reinterpret_cast<Word>(PyArray_DATA(array)), high = low + PyArray_NBYTES(array);
  const auto overlaps = [=](Span other) { return other.low < high && low < other.high; };
  if (low == high || std::ranges::any_of(taken, overlaps)) return false;
  taken.push_back({low, high});
  bytes += high - low;
  return PyArray_ISONESEGMENT(array) && PyArray_ISWRITEABLE(array);
}

Ref<> copy_of(PyObject* result) {
  if (PyArray_CheckExact(result)) return steal(PyArray_NewCopy(as_array(result), NPY_KEEPORDER));
  if (!PyTuple_Check(result)) return retain(result);
  const Ref<> items = steal(PyTuple_New(Py_SIZE(result)));
  for (Py_ssize_t i = 0; items && i < Py_SIZE(result); ++i) {
    Ref<> item = copy_of(PyTuple_GET_ITEM(result, i));
    if (!item) return {};
    PyTuple_SET_ITEM(items.get(), i, item.release());
  }
  const Ref<> arguments = items ? steal(PyTuple_Pack(1, items.get())) : Ref<>();
  return arguments ? steal(PyTuple_Type.tp_new(Py_TYPE(result), arguments.get(), nullptr))
                   : Ref<>();
}

// A collection would run finalizers, which the caller does not expect.
Ref<> copy_unseen(PyObject* result) {
  const bool was_collecting = PyTuple_Check(result) && PyGC_Disable();
  Ref<> copy = copy_of(result);
  if (was_collecting) PyGC_Enable();
  if (!copy) PyErr_Clear();
  return copy;
}

}  // namespace

bool Memo::has_result(Operands operands) {
  if (credit_ <= 0) return false;
  std::string_view rest = key_;
  const auto matches = [&rest](const char* data, std::size_t bytes) {
    if (!rest.starts_with({data, bytes})) return false;
    rest.remove_prefix(bytes);
    return true;
  };
  is_filled_ = is_filled_ && each_run(operands, matches);
  credit_ += is_filled_ ? 2 : -1;
  if (!is_filled_) started_ = Clock::now();
  return is_filled_;
}

bool Memo::keep_key(Operands operands, Word bytes) {
  const Word nanoseconds = std::chrono::nanoseconds(Clock::now() - started_).count();
  const Word most = (nanoseconds - kLeastNanoseconds) * kBytesPerNanosecond;
  key_.clear();
  const auto append = [&](const char* data, std::size_t size) {
    if ((bytes += size) > most) return false;
    key_.append(data, size);
    return true;
  };
  return bytes <= most && each_run(operands, append);
}

void Memo::keep_bytes(Operands operands) try {
  const Strided result = result_of(operands);
  if (credit_ <= 0 || !keep_key(operands, result.bytes())) return;
  bytes_.assign(result.data(), result.bytes());
  is_filled_ = true;
} catch (const std::bad_alloc&) {
  credit_ = 0;
}

void Memo::copy_bytes(Operands operands) const {
  bytes_.copy(result_of(operands).data(), bytes_.size());
}

void Memo::keep_object(Operands operands, PyObject* result) try {
  if (credit_ <= 0 || !result) return;
  std::vector<Span> taken;
  Strided array(operands.layouts);
  for (Word k = 0; k < operands.count; ++k, array = Strided(array.end())) {
    // `as_strided` can make a view with elements of an operand that has none.
    const Word start = reinterpret_cast<Word>(array.data());
    taken.push_back(array.bytes() ? extent(array) : Span{start, start + 1});
  }
  Word bytes = 0;
  if (!is_copyable(result, taken, bytes) || !keep_key(operands, bytes)) return;
  object_ = copy_unseen(result);
  is_filled_ = static_cast<bool>(object_);
} catch (const std::bad_alloc&) {
  credit_ = 0;
}

Ref<> Memo::copy_object() const { return copy_unseen(object_.get()); }

}  // namespace guardjit::runtime
