// A native thread that calls a function at a steady pace. It has no thread state and takes no
// signal, so Python does not know of it.
#pragma once

namespace guardjit {

// Starts the thread if there is none. Without room for a thread, nothing ticks.
void start_ticker(void (*tick)());

// The thread sleeps until the next start.
void pause_ticker();

// Ends the thread and waits for it. The caller holds the GIL, which is released meanwhile.
void stop_ticker();

}  // namespace guardjit
