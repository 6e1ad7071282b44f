// Sole ownership of an object that is normally shared.
#pragma once

#include <cassert>
#include <utility>

#include "ownership/intrusive_ptr.h"

namespace guardjit {

// Holds the only count of a Shareable. Nobody else can see the object, so its holder may overwrite
// it without asking, and destroys it without touching the atomic count.
template <typename T>
class ExclusivelyOwned {
 public:
  ExclusivelyOwned() = default;
  explicit ExclusivelyOwned(IntrusivePtr<T>&& sole) : pointer_(sole.release()) { assert_unique(); }
  ExclusivelyOwned(ExclusivelyOwned&& other) noexcept
      : pointer_(std::exchange(other.pointer_, nullptr)) {}
  ExclusivelyOwned(const ExclusivelyOwned&) = delete;
  ~ExclusivelyOwned() {
    assert_unique();
    delete pointer_;
  }

  ExclusivelyOwned& operator=(ExclusivelyOwned&& other) noexcept {
    ExclusivelyOwned moved(std::move(other));
    std::swap(pointer_, moved.pointer_);
    return *this;
  }

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }
  explicit operator bool() const { return pointer_ != nullptr; }

  // Gives the object up to ordinary counting.
  [[nodiscard]] IntrusivePtr<T> take() && {
    assert_unique();
    return IntrusivePtr<T>::adopt(std::exchange(pointer_, nullptr));
  }

 private:
  void assert_unique() const { assert(!pointer_ || pointer_->use_count() == 1); }

  T* pointer_ = nullptr;
};

}  // namespace guardjit
