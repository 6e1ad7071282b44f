// Shared ownership of a native object that carries its own atomic count.
#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace guardjit {

template <typename T>
class IntrusivePtr;

// The base of objects held by IntrusivePtr. A new object has one owner.
class Shareable {
 public:
  Shareable(const Shareable&) = delete;
  Shareable& operator=(const Shareable&) = delete;

  // Acquire: whoever sees a count of one also sees all that earlier owners wrote.
  std::size_t use_count() const { return count_.load(std::memory_order_acquire); }

 protected:
  Shareable() = default;
  ~Shareable() = default;

 private:
  template <typename T>
  friend class IntrusivePtr;

  std::atomic<std::size_t> count_{1};
};

template <typename T>
class IntrusivePtr {
 public:
  IntrusivePtr() = default;
  IntrusivePtr(const IntrusivePtr& other) : pointer_(other.pointer_) {
    if (pointer_) pointer_->count_.fetch_add(1, std::memory_order_relaxed);
  }
  IntrusivePtr(IntrusivePtr&& other) noexcept : pointer_(other.release()) {}
  ~IntrusivePtr() {
    if (pointer_ && pointer_->count_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete pointer_;
  }

  IntrusivePtr& operator=(IntrusivePtr other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }

  // Takes over a count that the caller owns, such as that of a new object.
  static IntrusivePtr adopt(T* pointer) { return IntrusivePtr(pointer); }

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }
  explicit operator bool() const { return pointer_ != nullptr; }
  bool unique() const { return pointer_ && pointer_->use_count() == 1; }

  // Hands the count to the caller.
  [[nodiscard]] T* release() { return std::exchange(pointer_, nullptr); }

 private:
  explicit IntrusivePtr(T* pointer) : pointer_(pointer) {}

  T* pointer_ = nullptr;
};

}  // namespace guardjit
