// A native thread that calls a function again and again. It has no thread state and takes no
// signal, so Python does not know of it.
#pragma once

#include <chrono>

namespace guardjit {

// Gives the time to wait before the next call.
using Tick = std::chrono::nanoseconds (*)();

// Starts the thread if there is none. Without room for a thread, nothing ticks.
void start_ticker(Tick tick, std::chrono::nanoseconds first_wait);

// The thread sleeps until the next start.
void pause_ticker();

// Ends the thread and waits for it. The caller holds the GIL, which is released meanwhile.
void stop_ticker();

}  // namespace guardjit
