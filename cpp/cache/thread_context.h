// What is switched on or off for one thread.
#pragma once

#include "cache/client.h"
#include "cpython/stack.h"

namespace guardjit {

// Trivially destructible: a thread that ends inside auto() leaks its client.
struct ThreadContext {
  int disabled = 0;  // Depth of disabled() blocks.
  int frozen = 0;    // Depth of frozen() blocks.
  int unhooked = 0;  // Depth of compilers, guards and finalizers, whose frames are not offered.
  // The next frame is that of a compiled callable or of an original, and is not offered either.
  bool next_frame_exempt = false;
  Client* auto_client = nullptr;    // Owned.
  Client* nested_client = nullptr;  // Borrowed from a call further up the stack.
  StackBounds stack;  // A copy, so that a hit looks up one thread-local variable and not two.

  Client* hook_client() const { return auto_client ? auto_client : nested_client; }
};

inline constinit thread_local ThreadContext thread_context;

// Looks the address up once; a compiler would otherwise do so again after every call.
inline ThreadContext& this_thread_context() {
  ThreadContext* context = &thread_context;
  asm("" : "+r"(context));
  return *context;
}

class Unhooked {
 public:
  explicit Unhooked(ThreadContext& context = thread_context) : context_(context) {
    ++context_.unhooked;
  }
  Unhooked(const Unhooked&) = delete;
  ~Unhooked() { --context_.unhooked; }

 private:
  ThreadContext& context_;
};

}  // namespace guardjit
