// Deferring interrupts: signal handlers, pending calls and PyThreadState_SetAsyncExc.
//
// The interpreter raises their exceptions between any two instructions. Code that catches
// exceptions, imports modules or runs finalizers would swallow them or be left half-done.
#pragma once

#include "ownership/ref.h"

namespace guardjit {

// Creates the exception class that `check_interrupts` raises. Null with an error set.
Borrowed<> prepare_interrupts();

// Calls `function(*arguments)`. This thread takes interrupts only in `check_interrupts` and once
// the function has ended. If one raises, the call raises that exception, whatever the function did.
// Nested calls are plain calls.
//
// Meanwhile the main thread does not count as such, so `threading` must be imported beforehand.
Ref<> call_deferring_interrupts(Borrowed<> function, Borrowed<> arguments);

// A safe point: runs what has been deferred. Once that has raised, this returns false with an
// `Interrupted` set, which is no `Exception`. Does nothing where interrupts are not deferred.
bool check_interrupts();

// For code that is too brief to defer interrupts: whether a signal handler raised `exception`.
bool came_from_signal_handler(Borrowed<> exception);

}  // namespace guardjit
