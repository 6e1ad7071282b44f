#include "cpython/stack.h"

#include <Python.h>
#include <pthread.h>

#include <algorithm>

namespace guardjit {

constinit thread_local StackBounds stack_bounds;

namespace {

constexpr size_t kLargestMargin = 256 * 1024;

StackBounds bounds_of_this_thread() {
  void* low = nullptr;
  size_t size = 0;
#ifdef __APPLE__
  size = pthread_get_stacksize_np(pthread_self());
  low = static_cast<char*>(pthread_get_stackaddr_np(pthread_self())) - size;
#else
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
  }
#endif
  return {reinterpret_cast<uintptr_t>(low), std::min(size / 4, kLargestMargin)};
}

// How many more Python frames there may be, if each is entered from C.
int frames_remaining() {
  const PyThreadState* thread = PyThreadState_Get();
#if PY_VERSION_HEX >= 0x030E0000
  return thread->py_recursion_remaining;
#elif PY_VERSION_HEX >= 0x030C0000
  constexpr int kUnitsPerEntry = 3;
  return std::min(thread->py_recursion_remaining, thread->c_recursion_remaining / kUnitsPerEntry);
#else
  return thread->recursion_remaining;
#endif
}

}  // namespace

uintptr_t stack_floor() {
  const auto address = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (!stack_has_room()) return address;
  const uintptr_t room = address - stack_bounds.low - stack_bounds.margin;
  const auto frames = static_cast<uintptr_t>(std::max(frames_remaining(), 0));
  return address - std::min(room, frames * kRebuiltFrameBytes);
}

bool measure_stack_room(StackBounds& bounds, uintptr_t address, size_t bytes) {
  if (stack_bounds.margin == UINTPTR_MAX) stack_bounds = bounds_of_this_thread();
  bounds = stack_bounds;
  return address - bounds.low > bounds.margin + bytes;
}

void raise_stack_exhausted() {
  PyErr_SetString(PyExc_RecursionError, "maximum recursion depth exceeded: the C stack is full");
}

}  // namespace guardjit
