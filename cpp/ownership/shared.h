// State that several threads reach. With a GIL, all of it costs what plain fields cost.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>

#include "ownership/ref.h"

namespace guardjit {

#ifdef Py_GIL_DISABLED
inline constexpr bool kFreeThreaded = true;
#else
inline constexpr bool kFreeThreaded = false;
#endif

// Held only by an attached thread, around code that runs no Python and drops no reference. So it
// is always free while the world is stopped: in the collector, and in a forked child.
class SpinLock {
 public:
  void lock() {
    if constexpr (kFreeThreaded) {
      while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    }
  }
  void unlock() {
    if constexpr (kFreeThreaded) held_.store(false, std::memory_order_release);
  }

 private:
  std::atomic<bool> held_{false};
};

// An exact count that orders nothing else.
class Counter {
 public:
  int64_t get() const { return value_.load(std::memory_order_relaxed); }
  void set(int64_t value) { value_.store(value, std::memory_order_relaxed); }

  // Returns the new count.
  int64_t add(int64_t amount = 1) {
    if constexpr (kFreeThreaded) {
      return value_.fetch_add(amount, std::memory_order_relaxed) + amount;
    }
    const int64_t sum = get() + amount;
    set(sum);
    return sum;
  }

 private:
  std::atomic<int64_t> value_{0};
};

// A reference that one thread may replace while others read it.
template <typename T = PyObject>
class SharedRef {
 public:
  Ref<T> load() const {
    std::lock_guard guard(lock_);
    return value_;
  }

  // Returns the old referent, which the caller drops outside the lock.
  Ref<T> exchange(Ref<T> value) {
    std::lock_guard guard(lock_);
    std::swap(value_, value);
    return value;
  }

  // Replaces the referent if it is still `expected`.
  bool replace(Borrowed<T> expected, Ref<T> value) {
    std::lock_guard guard(lock_);
    if (value_.get() != expected.get()) return false;
    std::swap(value_, value);  // A parameter outlives `guard`.
    return true;
  }

  // For the collector, which runs while no other thread does.
  PyObject* object() const { return value_.object(); }

 private:
  mutable SpinLock lock_;
  Ref<T> value_;
};

}  // namespace guardjit
