#include "cpython/internal.h"
// The internal headers come first.
#include <internal/pycore_gc.h>

#include "cpython/collector.h"

#include <algorithm>
#include <vector>

namespace guardjit {

#ifdef Py_GIL_DISABLED

void freeze_objects(Objects, Objects, Objects) {}
void thaw_objects() {}

#else

namespace {

// A list like that of a generation, which the collector does not know of. An object on it counts as
// tracked, and leaves it by itself when it dies.
class FrozenList {
 public:
  FrozenList() { head_._gc_next = head_._gc_prev = reinterpret_cast<uintptr_t>(&head_); }

  void take(PyObject* object) {
    PyObject_GC_UnTrack(object);
    PyGC_Head *node = _Py_AS_GC(object), *last = _PyGCHead_PREV(&head_), *head = &head_;
    _PyGCHead_SET_NEXT(last, node);
    _PyGCHead_SET_PREV(node, last);
    _PyGCHead_SET_NEXT(node, head);
    _PyGCHead_SET_PREV(head, node);
  }

  void give_back() {
    for (PyGC_Head* node; (node = _PyGCHead_NEXT(&head_)) != &head_;) {
      PyObject_GC_UnTrack(node + 1);
      PyObject_GC_Track(node + 1);
    }
  }

 private:
  PyGC_Head head_;
};

FrozenList frozen_for_now, frozen_for_good;

class Search {
 public:
  explicit Search(Objects young) : young_(young.begin(), young.end()), is_seen_(young.size()) {
    std::ranges::sort(young_);
  }

  // Claims the roots, so that no other search passes through them. Gives those that are young.
  std::vector<PyObject*> claim(Objects roots) {
    for (PyObject* root : roots) visit(root, this);
    return std::exchange(pending_, {});
  }

  void freeze(std::vector<PyObject*> claimed, FrozenList& list) {
    pending_ = std::move(claimed);
    while (!pending_.empty()) {
      PyObject* object = pending_.back();
      pending_.pop_back();
      Py_TYPE(object)->tp_traverse(object, visit, this);
      list.take(object);
    }
  }

 private:
  static int visit(PyObject* object, void* context) {
    if (!PyObject_GC_IsTracked(object)) {
      // A static class is not tracked, but its dict is.
      PyObject* members = PyType_Check(object) ? _PyType_CAST(object)->tp_dict : nullptr;
      return members ? visit(members, context) : 0;
    }
    Search& search = *static_cast<Search*>(context);
    const auto found = std::ranges::lower_bound(search.young_, object);
    if (found == search.young_.end() || *found != object) return 0;
    if (!std::exchange(search.is_seen_[found - search.young_.begin()], true)) {
      search.pending_.push_back(object);
    }
    return 0;
  }

  std::vector<PyObject*> young_, pending_;
  std::vector<char> is_seen_;
};

}  // namespace

void freeze_objects(Objects young, Objects for_now, Objects for_good) {
  Search search(young);
  std::vector<PyObject*> later = search.claim(for_now);
  search.freeze(search.claim(for_good), frozen_for_good);
  search.freeze(std::move(later), frozen_for_now);
}

void thaw_objects() { frozen_for_now.give_back(); }

#endif

}  // namespace guardjit
