// Moves a point's values into a real frame and out of it. bytecode/frames.py makes the maps.
#pragma once

#include <vector>

#include "cpython/running_frame.h"

namespace guardjit {

// Stands for a local that has no value. It lives as long as the process.
Borrowed<> unbound();
bool add_unbound(Borrowed<> module);

class FrameMap {
 public:
  // False with an error set.
  bool parse(Borrowed<> description);

  // How many values a point has.
  Py_ssize_t size() const { return size_; }

  // `values` is a tuple of that size. The frame's stack must be all NULL, and as deep as the map's.
  void fill(RunningFrame frame, Borrowed<> values) const;

  // Whether the frame's locals are still those that it was filled with.
  bool has_locals(RunningFrame frame, Borrowed<> values) const;

  // Gives the tuple of values, and leaves objects in all stack slots so that they can be popped.
  // On an error the frame is unchanged.
  Ref<> take(RunningFrame frame) const;

 private:
  // Stack slots that hold no value. All are NULL in a frame that was just filled.
  enum Spare { kNull = -1, kMethod = -2, kSelf = -3, kIndex = -4 };

  Ref<> stack_value(RunningFrame frame, size_t base, size_t position) const;

  Py_ssize_t size_ = 0;
  std::vector<int> locals_, stack_, iterators_;
};

}  // namespace guardjit
