// What resuming a function in the middle needs of the interpreter.
#pragma once

#include <cstdint>
#include <optional>

#include "ownership/ref.h"

struct _PyInterpreterFrame;

namespace guardjit {

// The frame whose instruction has just called into C++. Its slots are its locals, cells and free
// variables, and then its stack.
class RunningFrame {
 public:
  // Empty if no Python is running.
  static std::optional<RunningFrame> current();
  // That of a frame object of this thread. Empty for a generator's, and once it has returned.
  static std::optional<RunningFrame> of(Borrowed<> frame_object);

  Borrowed<> function() const;
  size_t stack_base() const;

  // Null for an unbound local, for NULL and for a loop index.
  Borrowed<> get(size_t slot) const;
  std::optional<Py_ssize_t> loop_index(size_t slot) const;
  // What is replaced must have no finalizer.
  void set(size_t slot, Ref<> value);

  // Whether anything holds the frame object or its dict of locals, or is tracing it.
  bool is_observed() const;
  // Whether anything has asked for the frame object.
  bool has_object() const;

 private:
  explicit RunningFrame(_PyInterpreterFrame* frame) : frame_(frame) {}

  _PyInterpreterFrame* frame_;
};

// A function of `code` with the globals, builtins and closure of `model`.
Ref<> function_like(Borrowed<> model, Borrowed<> code);

// An object that a function carries in place of its docstring. Only for functions that are not
// yet shared.
Borrowed<> cargo_of(Borrowed<> function);
void set_cargo(Borrowed<> function, Ref<> cargo);

// What a `range` iterator has yet to give.
struct RangeState {
  int64_t next, stop, step;
};
// Empty for any other object, and if a bound needs more than 64 bits.
std::optional<RangeState> range_state(Borrowed<> iterator);

// Clears the pending exception and gives it, with its traceback.
Ref<> take_exception();
void raise_again(Ref<> exception);

// Lets our own Python run while the user's is at the recursion limit.
class RecursionHeadroom {
 public:
  RecursionHeadroom();
  RecursionHeadroom(const RecursionHeadroom&) = delete;
  ~RecursionHeadroom();
};

}  // namespace guardjit
