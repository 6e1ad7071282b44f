#include "cpython/internal.h"

#include "cpython/call_stacks.h"

#include <sys/uio.h>
#include <unistd.h>

#include <cstddef>
#include <utility>
#include <vector>

namespace guardjit {
namespace {

constexpr Py_ssize_t kMostFrames = 48;
// CPython passes over a frame that stands before its first instruction.
constexpr Py_ssize_t kHiddenOffset = -2;

// The kernel makes the copy, so memory that has been unmapped gives 0 and no fault.
uintptr_t peek([[maybe_unused]] uintptr_t object, [[maybe_unused]] size_t field) {
#ifdef __linux__
  uintptr_t word = 0;
  const iovec to{&word, sizeof word}, from{reinterpret_cast<void*>(object + field), sizeof word};
  if (object != 0 && process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof word) return word;
#endif
  return 0;
}

// The frame that CPython puts below `__init__` has no function, and code in read-only memory.
bool is_call(_PyInterpreterFrame* frame) {
  return (frame->owner == FRAME_OWNED_BY_THREAD || frame->owner == FRAME_OWNED_BY_GENERATOR) &&
         function_of(frame) != Py_None;
}

// The innermost frame from `frame` on that is a call, or compiled code, and not CPython's own.
_PyInterpreterFrame* visible(_PyInterpreterFrame* frame) {
  while (frame && !is_call(frame)) frame = frame->previous;
  return frame;
}

Py_ssize_t offset_of(_PyInterpreterFrame* frame) {
  // A ShadowFrame stands before the shared copy of its bytecode.
  if (instruction_of(frame) == _PyCode_CODE(code_of(frame)) - 1) return -1;
  return instruction_of(frame) - first_instruction_of(frame);
}

_PyInterpreterFrame* frame_when_peeked(_PyInterpreterFrame* top, uintptr_t& peeked) {
  if (top == nullptr || peeked == 0) return top;
  const auto runs_peeked = [&](_PyInterpreterFrame* frame) {
    return frame && reinterpret_cast<uintptr_t>(code_of(frame)) == peeked;
  };
  _PyInterpreterFrame* caller = visible(top->previous);
  if (runs_peeked(top) || runs_peeked(caller)) {
    _PyInterpreterFrame* found = runs_peeked(top) ? top : caller;
    peeked = 0;
    return found;
  }
  const Py_ssize_t offset = offset_of(top);
  return offset >= 0 && offset <= code_of(top)->_co_firsttraceable ? caller : top;
}

}  // namespace

uintptr_t peek_running_code(const PyThreadState* thread) {
  const auto address = reinterpret_cast<uintptr_t>(thread);
#if PY_VERSION_HEX >= 0x030D0000
  constexpr uintptr_t kTagBits = 3;
  const uintptr_t frame = peek(address, offsetof(PyThreadState, current_frame));
  return peek(frame, offsetof(_PyInterpreterFrame, f_executable)) & ~kTagBits;
#else
  const uintptr_t activation = peek(address, offsetof(PyThreadState, cframe));
  const uintptr_t frame = peek(activation, offsetof(_PyCFrame, current_frame));
  return peek(frame, offsetof(_PyInterpreterFrame, f_code));
#endif
}

Ref<> read_call_stack(uintptr_t& peeked) {
  Ref<> frames = steal(PyList_New(0));
  _PyInterpreterFrame* frame = frame_when_peeked(visible(top_frame(PyThreadState_Get())), peeked);
  while (frames && frame && PyList_GET_SIZE(frames.get()) < kMostFrames) {
    if (offset_of(frame) == kHiddenOffset) break;
    const Ref<> pair = steal(Py_BuildValue("On", code_of(frame), offset_of(frame)));
    if (!pair || PyList_Append(frames.get(), pair.get()) < 0) return {};
    frame = visible(frame->previous);
  }
  return frames;
}

Borrowed<PyCodeObject> running_code() {
  _PyInterpreterFrame* frame = visible(top_frame(PyThreadState_Get()));
  return frame ? code_of(frame) : nullptr;
}

Ref<> call_as_outermost(Borrowed<> function, Borrowed<> arguments) {
  PyThreadState* thread = PyThreadState_Get();
  std::vector<std::pair<_PyInterpreterFrame*, _Py_CODEUNIT*>> hidden;
  for (auto* frame = visible(top_frame(thread)); frame; frame = visible(frame->previous)) {
    hidden.emplace_back(frame, instruction_of(frame));
  }
  for (const auto& [frame, _] : hidden) {
    instruction_of(frame) = first_instruction_of(frame) + kHiddenOffset;
  }
  const int depth = recursion_depth();
  recursion_remaining(thread) += depth;
  Ref<> result = steal(PyObject_CallObject(function, arguments));
  recursion_remaining(thread) -= depth;
  for (const auto& [frame, instruction] : hidden) instruction_of(frame) = instruction;
  return result;
}

int recursion_depth() { return Py_GetRecursionLimit() - recursion_remaining(PyThreadState_Get()); }

}  // namespace guardjit
