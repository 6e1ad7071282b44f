// The PEP 523 frame evaluation hook: installed while anyone uses it, chained to any earlier one.
#pragma once

#include "ownership/ref.h"

struct _PyInterpreterFrame;

namespace guardjit {

// A call of a plain function whose parameters are bound and whose body has not begun.
class FreshFrame {
 public:
  explicit FreshFrame(_PyInterpreterFrame* frame) : frame_(frame) {}

  Borrowed<PyCodeObject> code() const;
  Borrowed<> function() const;
  Borrowed<> argument(size_t index) const;

 private:
  _PyInterpreterFrame* frame_;
};

// Gives the call's result, or null with an error set, or null with none to let the frame run.
// It never sees the frames of trace and profile functions.
using FrameHandler = Ref<> (*)(FreshFrame);

bool prepare_frame_hook(FrameHandler handler);

// Counted, on the thread that uses the hook.
void retain_frame_hook();
void release_frame_hook();

// One more use, which any thread may begin or end. True if it had begun already, and the hook had
// to be put back because another tool had displaced it.
bool hold_frame_hook(bool held);

bool frame_hook_is_outermost();

}  // namespace guardjit
