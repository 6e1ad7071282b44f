// A frame of ordinary bytecode that stands at a loop header, inside a handler of safe_points.h.
// Other code can finish its call for it; the frame then only has to return or raise.
#pragma once

#include <cstddef>

#include "ownership/ref.h"

struct _PyInterpreterFrame;

namespace guardjit {

// Instructions by which a frame can end, as offsets in code units. bytecode/headers.py finds them.
struct Endings {
  int return_value = -1;   // One that returns the top of the stack, if there is one.
  Borrowed<> constants;    // Or else a tuple of (constant, offset) for those that return constants.
  int reraise = -1;        // One that no handler covers. There is none only if there is no handler.
  int reraise_operands{};  // Whether it takes an offset from under the exception.
};

class InterruptedFrame {
 public:
  InterruptedFrame();

  size_t stack_depth() const;

  // Whether it is a call of a function, or the top level of a module whose variables are globals.
  bool is_replaceable() const;

  // Lets go of the variables and the stack, and takes the frame off the thread's stack, so that it
  // neither shows nor counts as a level of recursion. The handler's caller no longer counts as a
  // trace function. The frame's function and code must be held until `end`.
  void withdraw();

  // Puts the frame back, about to return `result`, or to raise the pending exception if that is
  // null. Gives what the handler is to give.
  bool end(Ref<> result, const Endings& endings);

 private:
  void set_stack_depth(size_t depth);
  void jump(int offset);

  PyThreadState* thread_;
  _PyInterpreterFrame* frame_;
  int event_ = 0;
};

}  // namespace guardjit
