// Strong references kept in memory that the caller provides, usually on the C stack.
#pragma once

#include <span>

#include "ownership/ref.h"

namespace guardjit {

// For the few pointers of a call, a loop beats the memmove that a compiler would make of it.
inline void copy_pointers(std::span<PyObject* const> from, PyObject* volatile* to) {
  for (PyObject* pointer : from) *to++ = pointer;
}

// The first `borrowed` items belong to someone else. Items pushed after them are owned, and may be
// null. The caller sees to it that the storage is large enough.
class RefStack {
 public:
  explicit RefStack(PyObject** storage, size_t borrowed = 0)
      : items_(storage), borrowed_(borrowed), size_(borrowed) {}
  RefStack(const RefStack&) = delete;
  RefStack& operator=(const RefStack&) = delete;
  ~RefStack() { truncate(borrowed_); }

  size_t size() const { return size_; }
  bool is_borrowed(size_t index) const { return index < borrowed_; }
  PyObject* operator[](size_t index) const { return items_[index]; }
  std::span<PyObject* const> view() const { return {items_, size_}; }

  void push(Ref<> item) { items_[size_++] = item.release(); }

  // None may be null.
  void push_all(std::span<PyObject* const> items) {
    PyObject** next = items_ + size_;
    size_ += items.size();
    for (PyObject* item : items) *next++ = Py_NewRef(item);
  }

  // Fills an owned item that is null.
  void fill(size_t index, Ref<> item) { items_[index] = item.release(); }

  void truncate(size_t size) {
    if (size_ <= size) return;
    PyObject **const first = items_ + size, **last = items_ + std::exchange(size_, size);
    while (last != first) Py_XDECREF(*--last);
  }

 private:
  PyObject** items_;
  size_t borrowed_;
  size_t size_;
};

}  // namespace guardjit
