#include "sampling/sampler.h"

#include <time.h>

#include <algorithm>

#include "cpython/call_stacks.h"
#include "cpython/interrupts.h"
#include "cpython/layouts/objects.h"
#include "cpython/running_frame.h"
#include "cpython/safe_points.h"
#include "cpython/tracing.h"
#include "sampling/ticker.h"

namespace guardjit {
namespace {

// In nanoseconds of a thread's processor time.
constexpr int64_t kReviewInterval = 10'000'000;
// Between samples. Off any round number, so as not to keep step with a program's own timers.
constexpr std::chrono::microseconds kShortInterval{1'970}, kLongInterval{8'930};
// The C stack that importing the compiler may need.
constexpr size_t kPolicyStack = 192 * 1024;

struct Shared {
  SharedRef<> policy;
  SharedRef<Client> client;
  std::atomic<bool> samples_all_threads{false};
  std::atomic<bool> samples_seldom{false};
  std::atomic<const PyThreadState*> last_sampled{nullptr};
  std::atomic<uintptr_t> peeked{0};  // The code that this thread was running at the last request.
};

Shared& shared() {
  static auto* const held = new Shared;  // Outlives the interpreter, so is never destroyed.
  return *held;
}

struct ThreadSamples {
  bool is_sampled = false;
  int64_t clock = 0;  // At the last sample; 0 before the first.
  int64_t unreviewed = 0;
};
constinit thread_local ThreadSamples this_thread;

int64_t processor_time() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// A forked child's clock starts again.
int64_t time_since_last_sample() {
  const int64_t now = processor_time(), before = std::exchange(this_thread.clock, now);
  return before == 0 || before > now ? 0 : now - before;
}

// Python frees a thread's dict when the thread ends.
Ref<> samples_of_this_thread() {
  static PyObject* const key = PyUnicode_InternFromString("guardjit.samples");
  PyObject* state = PyThreadState_GetDict();
  if (!key || !state) return steal(PyList_New(0));
  if (Ref<> samples = dict_item(state, key)) return samples;
  Ref<> samples = steal(PyList_New(0));
  return samples && PyDict_SetItem(state, key, samples.get()) == 0 ? samples : Ref<>();
}

bool record_sample(int64_t time, uintptr_t peeked) {
  const Ref<> frames = read_call_stack(peeked);
  const Ref<> samples = frames ? samples_of_this_thread() : Ref<>();
  if (!samples) return false;
  const Ref<> sample = steal(Py_BuildValue("LKO", static_cast<long long>(time),
                                           static_cast<unsigned long long>(peeked), frames.get()));
  return sample && PyList_Append(samples.get(), sample.get()) == 0;
}

// A request goes unanswered while the program sleeps, or is in native code.
std::chrono::nanoseconds tick() {
  if (is_finalizing()) return kLongInterval;
  const bool is_unanswered = is_request_waiting();
  if (!is_unanswered) shared().peeked = peek_running_code(shared().last_sampled);
  request_safe_point();
  return is_unanswered || shared().samples_seldom ? kLongInterval : kShortInterval;
}

}  // namespace

bool is_sampled(const ThreadContext& context, Borrowed<PyCodeObject> code) {
  if (!this_thread.is_sampled && !shared().samples_all_threads.load(std::memory_order_relaxed)) {
    return false;
  }
  if (context.unhooked > 0 || context.disabled > 0 || context.hook_client()) return false;
  if (switches.under_trace.load(std::memory_order_relaxed)) return true;
  PyThreadState* thread = PyThreadState_Get();
  return !thread->c_profilefunc && !calls_are_profiled(thread) && !lines_are_traced(code);
}

Ref<Client> sampling_client() { return shared().client.load(); }

Ref<> ask_policy(const char* method, Borrowed<> arguments) {
  const Ref<> policy = shared().policy.load();
  if (!policy || is_finalizing() || !stack_has_room(kPolicyStack)) return retain(Py_None);
  const Ref<> function = steal(PyObject_GetAttrString(policy.get(), method));
  if (!function) return {};
  const Unhooked unhooked;
  const RecursionHeadroom headroom[4];  // Imports nest far more deeply than a compile does.
  PyThreadState* thread = PyThreadState_Get();
  const int64_t began = processor_time();
  PyThreadState_EnterTracing(thread);
  Ref<> answer = call_deferring_interrupts(function, arguments);
  PyThreadState_LeaveTracing(thread);
  if (this_thread.clock != 0 && this_thread.clock <= began) {
    this_thread.clock += processor_time() - began;
  }
  return answer;
}

bool take_sample() {
  const PyThreadState* thread = PyThreadState_Get();
  const uintptr_t peeked = shared().peeked.exchange(0);
  const bool was_peeked = shared().last_sampled.exchange(thread) == thread;
  const int64_t time = time_since_last_sample();
  const Borrowed<PyCodeObject> code = running_code();
  if (time == 0 || !code || is_finalizing() || !is_sampled(thread_context, code)) return true;
  if (!record_sample(time, was_peeked ? peeked : 0)) return PyErr_Clear(), true;
  if ((this_thread.unreviewed += time) < kReviewInterval) return true;
  this_thread.unreviewed = 0;
  const Ref<> samples = take_samples();
  const Ref<> arguments = samples ? steal(PyTuple_Pack(1, samples.get())) : Ref<>();
  if (!arguments) return PyErr_Clear(), true;
  return bool(ask_policy("review", arguments));
}

Ref<> take_samples() {
  const Ref<> samples = samples_of_this_thread();
  Ref<> taken = samples ? steal(PyList_AsTuple(samples.get())) : Ref<>();
  if (taken && PyList_SetSlice(samples.get(), 0, PY_SSIZE_T_MAX, nullptr) < 0) return {};
  return taken;
}

int64_t unreviewed_time() {
  return this_thread.unreviewed + std::max<int64_t>(processor_time() - this_thread.clock, 0);
}

void set_policy(Ref<> policy) { shared().policy.exchange(std::move(policy)); }

void set_sampling_client(Ref<Client> client) { shared().client.exchange(std::move(client)); }

void sample_this_thread(bool sampled) { this_thread.is_sampled = sampled; }

void sample_all_threads(bool sampled) { shared().samples_all_threads = sampled; }

void sample_seldom(bool seldom) { shared().samples_seldom = seldom; }

void start_sampling() {
  // After a short pause the clock runs on, so that many brief blocks add up to their true time.
  const int64_t now = processor_time();
  if (now - this_thread.clock > kReviewInterval || this_thread.clock == 0) this_thread.clock = now;
  shared().last_sampled = PyThreadState_Get();
  start_ticker(tick, kShortInterval);
}

}  // namespace guardjit
