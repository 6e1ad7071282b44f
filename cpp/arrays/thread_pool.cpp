#include "arrays/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <new>
#include <thread>

namespace guardjit::runtime {
namespace {

constexpr int kPiecesPerThread = 8;

// A worker stays awake this long, as the next kernel of a loop comes sooner than it could wake.
constexpr auto kPatience = std::chrono::microseconds(100);

struct Job {
  Kernel kernel;
  const Word* arguments;
  Word count;
  Word piece;
  std::fenv_t environment{};
  std::atomic<int> flags{0};

  // The caller takes pieces from the front and workers from the back, so that each core tends to
  // get the memory that it had in the kernel before.
  std::atomic<Word> taken{0}, front{0}, back{0};

  void work(bool from_front) {
    const Word pieces = (count + piece - 1) / piece;
    while (taken.fetch_add(1, std::memory_order_relaxed) < pieces) {
      const Word index = from_front ? front.fetch_add(1) : pieces - 1 - back.fetch_add(1);
      kernel(arguments, index * piece, std::min(count, (index + 1) * piece));
    }
  }
};

// Never destroyed: its threads are detached and may be asleep in it at exit.
class Pool {
 public:
  std::atomic<int> callers{0};
  std::atomic_flag in_use;

  void run(Job& job, int helpers) {
    grow(helpers);
    seats_.store(helpers);
    job_.store(&job);
    generation_.fetch_add(1);
    if (sleepers_.load() > 0) {
      std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    job.work(true);
    // A worker counts itself before it looks for the job, so none can reach it after this.
    job_.store(nullptr);
    while (working_.load() > 0) std::this_thread::yield();
  }

 private:
  void grow(int helpers) {
    if (threads_ >= helpers) return;
    sigset_t all, before;  // Signals are for Python's own threads.
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      for (; threads_ < helpers; ++threads_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      // The caller does the pieces that nobody else takes.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void serve() {
    for (std::uint64_t seen = 0;;) {
      seen = await_other_than(seen);
      working_.fetch_add(1);
      if (Job* job = job_.load(); job && seats_.fetch_sub(1) > 0) {
        std::fesetenv(&job->environment);
        job->work(false);
        job->flags.fetch_or(std::fetestexcept(FE_ALL_EXCEPT));
      }
      working_.fetch_sub(1);
    }
  }

  std::uint64_t await_other_than(std::uint64_t seen) {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (generation_.load() == seen && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    if (generation_.load() == seen) {
      std::unique_lock lock(mutex_);
      sleepers_.fetch_add(1);
      wake_.wait(lock, [&] { return generation_.load() != seen; });
      sleepers_.fetch_sub(1);
    }
    return generation_.load();
  }

  std::atomic<Job*> job_{nullptr};
  std::atomic<std::uint64_t> generation_{0};
  std::atomic<int> seats_{0}, working_{0}, sleepers_{0};
  int threads_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

std::atomic<int> fixed_limit{1};
std::atomic<ThreadCount> changing_limit{nullptr};
std::atomic<std::uint64_t> launches{0};
std::atomic<Pool*> current_pool{nullptr};

// A forked child has none of the threads, and the pool's locks may be held: it starts afresh.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { current_pool.store(nullptr); });

// Null if there is no memory for one.
Pool* pool() {
  Pool* found = current_pool.load();
  if (found) return found;
  Pool* made = new (std::nothrow) Pool;
  if (current_pool.compare_exchange_strong(found, made)) return made;
  delete made;
  return found;
}

int usable_cores() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

int thread_limit() {
  const int fixed = fixed_limit.load(std::memory_order_relaxed);
  const ThreadCount changing = changing_limit.load(std::memory_order_relaxed);
  const int current = changing ? changing() : 0;
  return current > 0 ? std::min(fixed, current) : fixed;
}

}  // namespace

void limit_threads(int count, ThreadCount current_limit) {
  fixed_limit.store(count);
  changing_limit.store(current_limit);
}

int most_threads() {
  const int limit = thread_limit();
  return limit < 2 ? limit : std::min(limit, usable_cores());
}

std::uint64_t parallel_launches() { return launches.load(); }

void run_in_parallel(Kernel kernel, const Word* arguments, Word count, Word grain) {
  const int limit = thread_limit();
  const Word grains = count / grain;
  Pool* const available = limit < 2 || grains < 2 ? nullptr : pool();
  if (!available) return kernel(arguments, 0, count);
  Pool& shared = *available;
  const int others = shared.callers.fetch_add(1);
  const Word threads = std::min<Word>(std::min(limit, usable_cores() - others), grains);
  if (threads < 2 || shared.in_use.test_and_set(std::memory_order_acquire)) {
    kernel(arguments, 0, count);
  } else {
    const Word piece = grain * std::max<Word>(1, grains / (threads * kPiecesPerThread));
    Job job{kernel, arguments, count, piece};
    std::fegetenv(&job.environment);
    shared.run(job, static_cast<int>(threads) - 1);
    shared.in_use.clear(std::memory_order_release);
    launches.fetch_add(1, std::memory_order_relaxed);
    if (const int flags = job.flags.load() & ~FE_INEXACT) std::feraiseexcept(flags);
  }
  shared.callers.fetch_sub(1);
}

}  // namespace guardjit::runtime
