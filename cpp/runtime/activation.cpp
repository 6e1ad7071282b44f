// An activation from start to end: calls, polls and exits.
#include "runtime/activation.h"

#include <cstring>

#include "runtime/float_errors.h"

namespace guardjit::runtime {
namespace {

using std::chrono::milliseconds;

// How long a loop goes without serving signals and other threads.
constexpr milliseconds kWhileHoldingGil{5}, kWithoutGil{20};

// A check is hot when it has failed this often, and in a quarter of all runs.
constexpr std::uint32_t kHotFailures = 16;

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
  plan_.runs.store(plan_.runs.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  discard_flags();
  const std::size_t count = plan_.place_count;  // The limit on a graph's size bounds this.
  places_ = {static_cast<Place*>(__builtin_alloca(count * sizeof(Place))), count};
  std::uninitialized_default_construct(places_.begin(), places_.end());
  PyObject* result = plan_.entry(this, arguments_.data(), &is_exposed_, places_.data());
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
    if (!is_asynchronous(thrown_)) thrown_.reset();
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

void Activation::serve_signals() {
  if (PyErr_CheckSignals() < 0) return keep_error();
  if (!has_asynchronous_exception(thread())) return;
  if (steal(PyObject_CallNoArgs(plan_.do_nothing.get()))) return;
  keep_error();
  PyException_SetTraceback(thrown_.get(), Py_None);
}

bool Activation::must_exit_at_poll(bool needs_no_gil) {
  const Clock::time_point now = Clock::now();
  if (polled_ == Clock::time_point{}) polled_ = now;
  if (now - polled_ >= (suspended_ ? kWithoutGil : kWhileHoldingGil)) {
    collect_flags();
    drop_gil();
    need_gil();
    keep_stray_error();
    if (!thrown_) serve_signals();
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

void Activation::count_failure(Word check) {
  std::atomic<std::uint32_t>& failures = plan_.failures[check];
  if ((failures.fetch_add(1, std::memory_order_relaxed) + 1) % kHotFailures != 0) return;
  if (std::uint64_t{4} * failures.load() < plan_.runs.load()) return;
  if (!steal(PyObject_CallFunction(plan_.on_hot_exit.get(), "n", check))) keep_error();
}

PyObject* Activation::leave(const SpillSite& site, const Word* spill, Word check) {
  need_gil();
  keep_stray_error();
  flush_stores();
  // In a plan that cannot restart, flags that may raise were checked before each snapshot. So
  // those left belong to work that Python is about to redo.
  const bool restart = !settle_flags() && plan_.restart >= 0;
  if (check >= 0 && !thrown_) count_failure(check);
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
