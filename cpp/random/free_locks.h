// The few locks that were last found to be free.
#pragma once

#include <Python.h>

#include <algorithm>
#include <array>

namespace guardjit::runtime {

class FreeLocks {
 public:
  bool contains(PyObject* lock) const {
    return std::ranges::find(locks_.begin(), locks_.begin() + count_, lock) !=
           locks_.begin() + count_;
  }
  void add(PyObject* lock) {
    if (count_ == locks_.size()) clear();
    locks_[count_++] = lock;
  }
  void clear() { count_ = 0; }

 private:
  std::array<PyObject*, 8> locks_;
  std::size_t count_ = 0;
};

}  // namespace guardjit::runtime
