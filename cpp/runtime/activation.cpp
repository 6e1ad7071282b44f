// An activation from start to end: calls, polls and exits.
#include "runtime/activation.h"

#include <cstring>
#include <ctime>

#include "arrays/float_errors.h"
#include "cpython/layouts/containers.h"

namespace guardjit::runtime {
namespace {

using std::chrono::milliseconds;

// How long a loop goes without serving signals and other threads.
constexpr milliseconds kWhileHoldingGil{5}, kWithoutGil{20};

// Reading the clock would show beside runs this short, so one of them stands for many.
constexpr std::int64_t kShortRun = 20'000, kRunsInASample = 61;

template <typename Number>
Number add_loosely(std::atomic<Number>& counter, std::type_identity_t<Number> amount) {
  const Number sum = counter.load(std::memory_order_relaxed) + amount;
  counter.store(sum, std::memory_order_relaxed);
  return sum;
}

// Whether the kernel's coarse clock, which moves every few milliseconds, has left `last`.
bool has_ticked([[maybe_unused]] long& last) {
#ifdef CLOCK_MONOTONIC_COARSE
  timespec now;
  if (clock_gettime(CLOCK_MONOTONIC_COARSE, &now) == 0) {
    return std::exchange(last, now.tv_nsec) != now.tv_nsec;
  }
#endif
  return true;
}

Ref<> attribute(const Ref<>& object, const char* name) {
  return object ? steal(PyObject_GetAttrString(object.get(), name)) : Ref<>();
}

// Whether an exception came from a signal handler or another thread, so that making the call again
// would lose it. The calls of a plan run no Python but NumPy's, so any other frame is a handler's.
bool is_asynchronous(const Ref<>& error) {
  if (!PyErr_GivenExceptionMatches(error.get(), PyExc_Exception)) return true;
  // PyThreadState_SetAsyncExc takes only a class, whereas NumPy always has a message.
  PyObject* arguments = reinterpret_cast<PyBaseExceptionObject*>(error.get())->args;
  if (!PyErr_GivenExceptionMatches(error.get(), PyExc_MemoryError) && Py_SIZE(arguments) == 0) {
    return true;
  }
  for (Ref<> link = steal(PyException_GetTraceback(error.get())); link && link.get() != Py_None;
       link = attribute(link, "tb_next")) {
    Ref<> globals = attribute(attribute(link, "tb_frame"), "f_globals");
    PyObject* name = globals ? PyDict_GetItemString(globals.get(), "__name__") : nullptr;
    const char* text = name && PyUnicode_Check(name) ? PyUnicode_AsUTF8(name) : nullptr;
    if (!text || (std::strncmp(text, "numpy", 5) != 0 && std::strcmp(text, "contextlib") != 0)) {
      PyErr_Clear();
      return true;
    }
  }
  return false;
}

}  // namespace

PyObject* Activation::execute() {
  if (add_loosely(plan_.runs, 1) >= plan_.next_timed_run.load(std::memory_order_relaxed)) {
    began_ = counted_ = Clock::now();
  }
  discard_flags();
  const std::size_t count = plan_.place_count;  // The limit on a graph's size bounds this.
  places_ = {static_cast<Place*>(__builtin_alloca(count * sizeof(Place))), count};
  std::uninitialized_default_construct(places_.begin(), places_.end());
  const Plan::Entry entry = plan_.entry.load(std::memory_order_acquire);
  PyObject* result = entry(this, arguments_.data(), &is_exposed_, places_.data());
  std::destroy(places_.begin(), places_.end());
  if (arena_) end_lease();
  return result;
}

void Activation::collect_flags() {
  if (plan_.reads_flags) flags_ |= take_flags();
}

void Activation::discard_flags() {
  if (plan_.reads_flags) take_flags();
}

bool Activation::has_watched_flags() {
  collect_flags();
  if (!flags_) return false;
  need_gil();
  return std::exchange(flags_, 0) & error_mode().watched;
}

// Reports what has been raised. False if a report could raise, so that Python must redo the work.
bool Activation::settle_flags() {
  collect_flags();
  if (!flags_) return true;
  const ErrorMode mode = error_mode();
  const int flags = std::exchange(flags_, 0) & mode.watched;
  if (flags && !mode.lenient && (plan_.checks_flags || plan_.restart >= 0)) return false;
  if (flags) {
    expose();
    PyObject* function = plan_.function >= 0 ? arguments_[plan_.function] : Py_None;
    PyObject* warn = plan_.warn.get();
    if (!steal(PyObject_CallFunction(warn, "Oi", function, numpy_flags(flags)))) keep_error();
  }
  return true;
}

void Activation::keep_error() {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  const Ref<> owned[] = {steal(type), steal(traceback)};
  thrown_ = steal(value);
  if (traceback) PyException_SetTraceback(value, traceback);
}

// A loop of NumPy's that fails sets an error and returns as usual.
void Activation::keep_stray_error() {
  if (has_stray_error()) keep_error();
}

PyObject* Activation::call(const SpillSite& site, const Word* spill, CallKind kind, bool writes) {
  if (is_exposed_ && !revalidate()) return nullptr;
  if (kind != CallKind::kLight) {
    collect_flags();
    if (kind == CallKind::kErrstate && (!settle_flags() || !revalidate())) return nullptr;
    // Python may come to redo this call, and a callback must not run twice.
    if (kind == CallKind::kNumPy && has_error_callback()) return nullptr;
  }
  if (kind == CallKind::kErrstate && !std::exchange(has_changed_errstate_, true)) {
    own_changes_.reset();
  }
  expose();
  Ref<> result = follow(site, spill);
  if (!result) {
    keep_error();
    if (kind != CallKind::kUser && !is_asynchronous(thrown_)) thrown_.reset();
  }
  // A call that writes cannot be redone, so the plan revalidates after its next snapshot.
  if (result && !writes) {
    // A function written in C serves no signal, and code with no loop would meet no poll.
    if (kind == CallKind::kNumPy) serve_signals();
    if (!revalidate()) result.reset();
  }
  if (kind != CallKind::kLight) discard_flags();
  return result.release();
}

PyObject* Activation::build(const SpillSite& site, const Word* spill) {
  need_gil();
  const CollectorPause pause;
  Ref<> made = follow(site, spill);
  if (!made) PyErr_Clear();
  return made.release();
}

void Activation::serve_signals() {
  if (PyErr_CheckSignals() < 0) return keep_error();
  if (!has_asynchronous_exception(thread())) return;
  if (raise_asynchronous_exception(thread())) return keep_error();
  if (steal(PyObject_CallNoArgs(plan_.do_nothing.get()))) return;
  keep_error();
  PyException_SetTraceback(thrown_.get(), Py_None);
}

bool Activation::must_exit_at_poll(bool needs_no_gil) {
  // A loop polls after each call, and the precise clock can cost as much as a short one.
  if (!suspended_ && !needs_no_gil && !has_ticked(tick_)) return false;
  const Clock::time_point now = Clock::now();
  if (polled_ == Clock::time_point{}) polled_ = now;
  if (now - polled_ >= (suspended_ ? kWithoutGil : kWhileHoldingGil)) {
    finish_chain();
    collect_flags();
    drop_gil();
    need_gil();
    keep_stray_error();
    if (began_ == Clock::time_point{}) began_ = counted_ = polled_;
    count_time(/*is_over=*/false);
    // A finalizer would swallow an asynchronous exception that has been waiting for this poll.
    if (!thrown_) serve_signals();
    collect_if_due();
    if (!thrown_ && Py_MakePendingCalls() < 0) keep_error();
    mark_ = {};  // A handler need not be written in Python, and polls are too rare to save on.
    const bool is_valid = revalidate();
    discard_flags();
    polled_ = Clock::now();
    return !is_valid;
  }
  if (needs_no_gil) drop_gil();
  return false;
}

bool Activation::must_exit_at_loop_header(bool needs_no_gil) {
  return must_exit_at_poll(needs_no_gil) || leaves_for_faster_code_;
}

// May run Python, so every store must have been made.
void Activation::count_time(bool is_over) {
  using std::chrono::nanoseconds;
  const Clock::time_point now = Clock::now();
  const long long in_call = nanoseconds(now - began_).count();
  std::int64_t spent = nanoseconds(now - std::exchange(counted_, now)).count();
  if (is_over && in_call < kShortRun) {
    spent *= kRunsInASample;
    plan_.next_timed_run.store(plan_.runs.load() + kRunsInASample, std::memory_order_relaxed);
  }
  const long long total = add_loosely(plan_.nanoseconds, spent);
  if (total < plan_.review_at.load(std::memory_order_relaxed) || thrown_) return;
  const Ref<> verdict =
      steal(PyObject_CallFunction(plan_.on_review.get(), "LL", total, is_over ? 0 : in_call));
  long long review_at;
  unsigned long long address;
  int leaves;
  if (!verdict || !PyArg_ParseTuple(verdict.get(), "LKp", &review_at, &address, &leaves)) {
    return keep_error();
  }
  plan_.review_at.store(review_at);
  if (address) plan_.entry.store(reinterpret_cast<Plan::Entry>(address));
  leaves_for_faster_code_ |= leaves;
}

void Activation::count_failure(Word check) {
  if (plan_.hot_failures == 0) return;
  std::atomic<std::uint32_t>& failures = plan_.failures[check];
  const bool is_hot =
      (failures.fetch_add(1, std::memory_order_relaxed) + 1) % plan_.hot_failures == 0 &&
      std::uint64_t{plan_.hot_one_in} * failures.load() >= plan_.runs.load();
  if (!is_hot && call_out_end_ != CallOutEnd::kTooDense) return;
  PyObject* react = plan_.on_hot_exit.get();
  if (!steal(PyObject_CallFunction(react, missed_ ? "nO" : "n", check, missed_.get())))
    keep_error();
}

PyObject* Activation::leave(const SpillSite& site, const Word* spill, Word check) {
  if (call_out_end_ == CallOutEnd::kFinished) return leave_after_call_out(site, spill);
  finish_chain();
  need_gil();
  keep_stray_error();
  flush_stores();
  // In a plan that cannot restart, flags that may raise were checked before each snapshot. So
  // those left belong to work that Python is about to redo.
  const bool restart = !settle_flags() && plan_.restart >= 0;
  if (check >= 0 && !thrown_) count_failure(check);
  if (began_ != Clock::time_point{}) count_time(/*is_over=*/true);
  Ref<> result =
      restart ? follow(plan_.sites[plan_.restart], reinterpret_cast<const Word*>(arguments_.data()))
              : follow(site, spill);
  release_all(spill, site.owned);
  if (result && thrown_) {  // The materialisation had no place for it.
    result.reset();
    PyErr_SetObject(PyExceptionInstance_Class(thrown_.get()), thrown_.get());
  }
  return result.release();
}

PyObject* Activation::out_of_memory(const Word* owned, std::size_t count) {
  if (plan_.restart >= 0) {  // Python redoes the whole call, so that its handlers see the error.
    PyObject* frames =
        leave(plan_.sites[plan_.restart], reinterpret_cast<const Word*>(arguments_.data()), -1);
    release_all(owned, count);
    return frames;
  }
  finish_chain();
  need_gil();
  flush_stores();
  release_all(owned, count);
  PyErr_SetString(PyExc_MemoryError, "unable to allocate an array in a compiled function");
  return nullptr;
}

void Activation::release_all(const Word* owned, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) steal(Handle(owned[i]).object()).reset();
  drop_spares();
}

}  // namespace guardjit::runtime
