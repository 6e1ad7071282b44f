#include <Python.h>
// Python.h comes first.
#include "sampling/ticker.h"

#include <pthread.h>
#include <signal.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace guardjit {
namespace {

struct Ticker {
  std::mutex mutex;
  std::condition_variable changed;
  Tick tick = nullptr;  // Null while paused.
  std::chrono::nanoseconds wait{};
  bool is_asleep = false;
  unsigned generation = 0;  // A thread ends when this is no longer the one that it was given.
  bool has_thread = false;
  pthread_t thread{};
};

// Never destroyed, as the thread may outlive the process's static objects. A forked child has no
// thread, and may find the mutex held, so it starts afresh.
Ticker*& ticker() {
  static Ticker* current = [] {
    pthread_atfork(nullptr, nullptr, [] { ticker() = new Ticker; });
    return new Ticker;
  }();
  return current;
}

void* run(void* generation) {
  Ticker& self = *ticker();
  const auto has_ended = [&] { return self.generation != reinterpret_cast<uintptr_t>(generation); };
  std::unique_lock lock(self.mutex);
  while (!self.changed.wait_for(lock, self.wait, has_ended)) {
    if (const Tick tick = self.tick) {
      lock.unlock();
      const auto wait = tick();
      lock.lock();
      self.wait = wait;
    } else {
      self.is_asleep = true;
      self.changed.wait(lock, [&] { return self.tick || has_ended(); });
      self.is_asleep = false;
    }
  }
  return nullptr;
}

}  // namespace

void start_ticker(Tick tick, std::chrono::nanoseconds first_wait) {
  Ticker& self = *ticker();
  std::lock_guard guard(self.mutex);
  self.tick = tick;
  self.wait = first_wait;
  if (self.is_asleep) self.changed.notify_all();
  if (self.has_thread) return;
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  void* generation = reinterpret_cast<void*>(uintptr_t{self.generation});
  self.has_thread = pthread_create(&self.thread, nullptr, run, generation) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void pause_ticker() {
  Ticker& self = *ticker();
  std::lock_guard guard(self.mutex);
  self.tick = nullptr;
}

void stop_ticker() {
  Ticker& self = *ticker();
  std::unique_lock lock(self.mutex);
  if (!std::exchange(self.has_thread, false)) return;
  ++self.generation;
  const pthread_t thread = self.thread;
  self.changed.notify_all();
  lock.unlock();
  PyThreadState* saved = PyEval_SaveThread();
  pthread_join(thread, nullptr);
  PyEval_RestoreThread(saved);
}

}  // namespace guardjit
