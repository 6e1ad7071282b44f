// The C stack. Python does not count the native frames between its own, so we watch the address.
#pragma once

#include <cstddef>
#include <cstdint>

namespace guardjit {

struct StackBounds {
  uintptr_t low = 0;
  // Bytes above `low` that are kept free. Until it is measured, no address is far enough.
  uintptr_t margin = UINTPTR_MAX;
};

extern constinit thread_local StackBounds stack_bounds;

bool measure_stack_room(StackBounds& bounds, uintptr_t address, size_t bytes);
void raise_stack_exhausted();

// What a compiled frame is charged: enough for the continuation that an exit would put in its
// place.
inline constexpr size_t kRebuiltFrameBytes = 2048;

// The lowest address that calls between compiled functions may reach, if each frame raises it by
// `kRebuiltFrameBytes`. So one comparison holds them to the stack and to the recursion limit.
uintptr_t stack_floor();

// An address outside the thread's own stack belongs to a coroutine library, and always passes.
inline bool stack_has_room(size_t bytes = 0, StackBounds& bounds = stack_bounds) {
  const auto address = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const uintptr_t room = address - bounds.low;
  return (room > bytes && room - bytes > bounds.margin) ||
         measure_stack_room(bounds, address, bytes);
}

// False, with RecursionError set, when the stack is nearly used up.
inline bool check_stack(StackBounds& bounds = stack_bounds) {
  if (stack_has_room(0, bounds)) [[likely]] {
    return true;
  }
  raise_stack_exhausted();
  return false;
}

}  // namespace guardjit
