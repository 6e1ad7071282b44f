// Compiled code runs in no Python frame. These let profilers see whose time it is.
#pragma once

#include <cstddef>

#include "ownership/ref.h"

namespace guardjit {

// While one exists, a frame of `function` is on top of this thread's stack for those who read the
// stack from outside, such as py-spy and faulthandler. The frame has not reached its first
// instruction, so the interpreter leaves it out of tracebacks, warnings and sys._getframe().
class ShadowFrame {
 public:
  // `function` and `code` must outlive it.
  ShadowFrame(Borrowed<> function, Borrowed<PyCodeObject> code);
  ShadowFrame(const ShadowFrame&) = delete;
  ~ShadowFrame();

  // Whether cProfile is listening on this thread.
  bool is_profiled() const { return is_profiled_; }

 private:
  PyThreadState* thread_;
  bool is_profiled_;
  alignas(16) std::byte frame_[12 * sizeof(void*)];
};

// Tell cProfile that a call of `code` begins or ends. The first returns false on an error. The
// second passes on the call's result, or its error.
bool announce_call(Borrowed<PyCodeObject> code);
Ref<> announce_return(Borrowed<PyCodeObject> code, Ref<> result);

// Code of the same name and file that starts a line later. pstats keeps only one of the code
// objects that agree in all three, and continuations agree with their original.
Ref<PyCodeObject> profiler_alias_of(Borrowed<PyCodeObject> code);

}  // namespace guardjit
