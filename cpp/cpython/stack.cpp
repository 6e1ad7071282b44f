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

}  // namespace

bool measure_stack_room(StackBounds& bounds, uintptr_t address, size_t bytes) {
  if (stack_bounds.margin == UINTPTR_MAX) stack_bounds = bounds_of_this_thread();
  bounds = stack_bounds;
  return address - bounds.low > bounds.margin + bytes;
}

void raise_stack_exhausted() {
  PyErr_SetString(PyExc_RecursionError, "maximum recursion depth exceeded: the C stack is full");
}

}  // namespace guardjit
