// A list of all the live objects of a class, which owns none of them.
#pragma once

#include "ownership/shared.h"

namespace guardjit {

template <typename T>
struct Links {
  T* next = nullptr;
  T* previous = nullptr;
};

// T has a public member `links`. Trivially destructible, so usable until the process is gone.
template <typename T>
class Registry {
 public:
  void add(T* item) {
    std::lock_guard guard(lock_);
    item->links.next = first_;
    if (first_) first_->links.previous = item;
    first_ = item;
  }

  // Does nothing to an item that is not listed.
  void remove(T* item) {
    std::lock_guard guard(lock_);
    const auto [next, previous] = std::exchange(item->links, {});
    if (next) next->links.previous = previous;
    if (previous) previous->links.next = next;
    if (first_ == item) first_ = next;
  }

  // `use` runs under the lock.
  template <typename Use>
  void for_each(Use use) {
    std::lock_guard guard(lock_);
    for (T* item = first_; item; item = item->links.next) use(*item);
  }

 private:
  T* first_ = nullptr;
  SpinLock lock_;
};

}  // namespace guardjit
