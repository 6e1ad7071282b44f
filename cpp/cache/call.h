// The handling of a call whose arguments are bound: look up, compile on a miss, run.
#pragma once

#include <span>

#include "cache/entry_list.h"
#include "cache/thread_context.h"

namespace guardjit {

struct Caller {
  Borrowed<Client> client;
  Borrowed<CallStats> stats;
};

struct Call {
  Inputs inputs;
  Borrowed<PyCodeObject> code;
  Borrowed<EntryList> entry_list;  // The caller's for this code, or null if it has none yet.
};

// Set from the environment.
struct Switches {
  std::atomic<bool> disable{false};
  std::atomic<bool> under_trace{false};
};
inline Switches switches;

// Compiled code that leaves early returns an object of `type`, from which `finish` runs the rest of
// the call. Set once, while the extension is loaded.
struct ExitHandler {
  PyTypeObject* type = nullptr;
  Ref<> (*finish)(const Caller& caller, Ref<> exit) = nullptr;
};
inline constinit ExitHandler exit_handler;

// Looks up or compiles a continuation and runs it, under the caller's options and budget.
// `function` gives the globals and the closure. The result may be a Resume; null with no error set
// means that there is no compiled code.
Ref<> run_continuation(const Caller& caller, Borrowed<> function, Borrowed<PyCodeObject> code,
                       std::span<PyObject* const> arguments);

}  // namespace guardjit
