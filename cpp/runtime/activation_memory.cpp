// The memory of an activation: slots of its arena, and arrays from NumPy's allocator.
#include <algorithm>
#include <cstring>

#include "runtime/activation.h"

namespace guardjit::runtime {
namespace {

constexpr int kPlainFlags = NPY_ARRAY_OWNDATA | NPY_ARRAY_WRITEABLE | NPY_ARRAY_ALIGNED;
constexpr int kOrderFlags = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS;

// From this size on, the system hands out zeroed pages more cheaply than they can be cleared.
constexpr Word kLazilyZeroed = Word{1} << 20;

// Whether this is the only reference to an ordinary array. If so, nobody can make another.
bool is_recyclable(PyObject* object) {
  if (!PyArray_CheckExact(object) || Py_REFCNT(object) != 1) return false;
  const auto* fields = reinterpret_cast<PyArrayObject_fields*>(object);
  return (fields->flags & ~kOrderFlags) == kPlainFlags && !fields->base && !fields->weakreflist;
}

bool has_layout(PyArrayObject* array, PyArray_Descr* dtype, Strided layout) {
  const int rank = layout.rank();
  return PyArray_DESCR(array) == dtype && PyArray_NDIM(array) == rank &&
         std::equal(layout.shape(), layout.shape() + rank, PyArray_DIMS(array)) &&
         std::equal(layout.strides(), layout.strides() + rank, PyArray_STRIDES(array));
}

bool is_in_order(Strided layout, bool is_fortran) {
  Word stride = layout.item_size();
  for (int place = 0; place < layout.rank(); ++place) {
    const int axis = is_fortran ? place : layout.rank() - 1 - place;
    if (layout.strides()[axis] != stride) return false;
    stride *= layout.shape()[axis];
  }
  return true;
}

}  // namespace

char* Activation::acquire(std::size_t slot, Word bytes, bool zeroed) {
  if (!arena_) arena_ = plan_.arenas.lease(plan_.slot_count + 1);
  if (!arena_ || bytes < 0) return nullptr;
  unplanned_bytes_ += bytes;
  Slot& place = arena_->slots[slot];
  // Kernels that wait may still use what the slot held before.
  if (chain_ && (zeroed || place.capacity() < std::size_t(bytes))) finish_chain();
  return zeroed ? place.acquire_zeroed(bytes) : place.acquire(bytes);
}

// The fill joins the chain, so each row is still in the cache when a kernel writes over it.
char* Activation::acquire_zeros_for_chain(std::size_t slot, Word bytes, Word cache_bytes) {
  if (!arena_) arena_ = plan_.arenas.lease(plan_.slot_count + 1);
  const bool is_at_hand = arena_ && bytes > 0 && std::size_t(bytes) < kNeverCleared &&
                          arena_->slots[slot].capacity() >= std::size_t(bytes);
  Wavefront* const waiting = is_at_hand ? chain(bytes >= cache_bytes / 4) : nullptr;
  char* const data = acquire(slot, bytes, !waiting);
  if (waiting) waiting->add_zero_fill(data, bytes, cache_bytes);
  return data;
}

void Activation::end_lease() {
  std::size_t used = 0;
  for (const Slot& slot : arena_->slots) used += slot.used;
  plan_.arena_bytes.store(used, std::memory_order_relaxed);
  plan_.unplanned_bytes.store(unplanned_bytes_, std::memory_order_relaxed);
  plan_.arenas.give_back(std::move(arena_));
}

PyObject* Activation::new_array(PyArray_Descr* dtype, Strided layout, bool zeroed) {
  const Word bytes = layout.bytes();
  if (bytes < 0) return nullptr;
  PyObject* array = nullptr;
  const bool may_recycle = !zeroed || std::size_t(bytes) < kNeverCleared;
  for (std::size_t i = spare_count_; may_recycle && i-- > 0 && !array;) {
    if (!has_layout(as_array(spares_[i].get()), dtype, layout)) continue;
    std::swap(spares_[i], spares_[--spare_count_]);
    array = spares_[spare_count_].release();
  }
  if (!array) {
    need_gil();
    if (bytes >= kLazilyZeroed) drop_spares();
    PyArray_Descr* given = retain(dtype).release();
    const bool is_lazy = zeroed && bytes >= kLazilyZeroed;
    if (is_lazy && (is_in_order(layout, false) || is_in_order(layout, true))) {
      array = PyArray_Zeros(layout.rank(), layout.shape(), given, !is_in_order(layout, false));
      zeroed = false;
    } else {
      array = PyArray_NewFromDescr(&PyArray_Type, given, layout.rank(), layout.shape(),
                                   bytes ? layout.strides() : nullptr, nullptr, 0, nullptr);
    }
  }
  if (!array) PyErr_Clear();
  if (array && zeroed) std::memset(PyArray_DATA(as_array(array)), 0, bytes);
  return array;
}

void Activation::release(Handle handle, bool recycle) {
  PyObject* object = handle.object();
  if (recycle && is_recyclable(object)) {
    if (spare_count_ == spares_.size()) drop_spares();
    spares_[spare_count_++] = steal(object);
  } else {
    need_gil();
    if (Py_REFCNT(object) == 1 && !can_die_unseen(object, {})) expose();
    steal(object).reset();
  }
}

void Activation::drop_spares() {
  need_gil();
  while (spare_count_) spares_[--spare_count_].reset();
}

}  // namespace guardjit::runtime
