// A run from start to end: calls, polls and exits.
#include "runtime/run.h"

#include <cstring>

#include "runtime/float_errors.h"

namespace guardjit::runtime {
namespace {

using std::chrono::milliseconds;

// How long a loop goes without serving signals and other threads.
constexpr milliseconds kWhileHoldingGil{5}, kWithoutGil{20}, kWhileHoldingStores{40};

// A check is hot when it has failed this often, and in a quarter of all runs.
constexpr std::uint32_t kHotFailures = 16;

Ref<> attribute(const Ref<>& object, const char* name) {
  return object ? steal(PyObject_GetAttrString(object.get(), name)) : Ref<>();
}

// Whether an exception came from a signal handler, so that making the call again would lose it.
// The calls of a plan run no Python but NumPy's, so any other frame is a handler's.
bool is_asynchronous(const Ref<>& error) {
  if (!PyErr_GivenExceptionMatches(error.get(), PyExc_Exception)) return true;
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

PyObject* Run::execute() {
  plan_.runs.store(plan_.runs.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  discard_flags();
  PyObject* result = plan_.entry(this, arguments_);
  if (arena_) end_lease();
  return result;
}

void Run::collect_flags() {
  if (plan_.reads_flags) flags_ |= take_flags();
}

void Run::discard_flags() {
  if (plan_.reads_flags) take_flags();
}

bool Run::has_watched_flags() {
  collect_flags();
  if (!flags_) return false;
  need_gil();
  return std::exchange(flags_, 0) & error_mode().watched;
}

// Reports what has been raised. False if a report could raise, so that Python must redo the work.
bool Run::settle_flags() {
  collect_flags();
  if (!flags_) return true;
  const ErrorMode mode = error_mode();
  const int flags = std::exchange(flags_, 0) & mode.watched;
  if (flags && !mode.lenient && (plan_.checks_flags || plan_.restart >= 0)) return false;
  if (flags) {
    PyObject* function = plan_.function >= 0 ? arguments_[plan_.function] : Py_None;
    PyObject* warn = plan_.warn.get();
    if (!steal(PyObject_CallFunction(warn, "Oi", function, numpy_flags(flags)))) keep_error();
  }
  return true;
}

void Run::keep_error() {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  const Ref<> owned[] = {steal(type), steal(traceback)};
  thrown_ = steal(value);
  if (traceback) PyException_SetTraceback(value, traceback);
}

PyObject* Run::call(const Site& site, const Word* spill, CallKind kind) {
  need_gil();
  if (kind != CallKind::kLight) collect_flags();
  if (kind == CallKind::kErrstate && (!settle_flags() || thrown_)) return nullptr;
  Ref<> result = follow(site, spill);
  if (!result) {
    keep_error();
    if (!is_asynchronous(thrown_)) thrown_.reset();
  }
  if (kind != CallKind::kLight) discard_flags();
  return result.release();
}

bool Run::must_exit_at_poll(PyObject* recheck, bool needs_no_gil) {
  const Clock::time_point now = Clock::now();
  if (polled_ == Clock::time_point{}) polled_ = now;
  if (!recheck) return now - polled_ > kWhileHoldingStores;
  if (now - polled_ < (suspended_ ? kWithoutGil : kWhileHoldingGil)) {
    if (needs_no_gil) drop_gil();
    return false;
  }
  collect_flags();
  drop_gil();
  need_gil();
  Ref<> valid = PyErr_CheckSignals() < 0 ? Ref<>() : steal(PyObject_CallNoArgs(recheck));
  if (!valid) keep_error();
  discard_flags();
  polled_ = Clock::now();
  return valid.get() != Py_True;
}

void Run::count_failure(Word check) {
  std::atomic<std::uint32_t>& failures = plan_.failures[check];
  if ((failures.fetch_add(1, std::memory_order_relaxed) + 1) % kHotFailures != 0) return;
  if (std::uint64_t{4} * failures.load() < plan_.runs.load()) return;
  if (!steal(PyObject_CallFunction(plan_.on_hot_exit.get(), "n", check))) keep_error();
}

PyObject* Run::leave(const Site& site, const Word* spill, Word check) {
  need_gil();
  // In a plan that cannot restart, flags that may raise were checked before each snapshot. So
  // those left belong to work that Python is about to redo.
  const bool restart = !settle_flags() && plan_.restart >= 0;
  if (check >= 0 && !thrown_) count_failure(check);
  Ref<> result = restart
                     ? follow(plan_.sites[plan_.restart], reinterpret_cast<const Word*>(arguments_))
                     : follow(site, spill);
  release_all(spill, site.owned);
  if (result && thrown_) {  // The materialisation had no place for it.
    result.reset();
    PyErr_SetObject(PyExceptionInstance_Class(thrown_.get()), thrown_.get());
  }
  return result.release();
}

PyObject* Run::out_of_memory(const Word* owned, std::size_t count) {
  need_gil();
  release_all(owned, count);
  PyErr_SetString(PyExc_MemoryError, "unable to allocate an array in a compiled function");
  return nullptr;
}

void Run::release_all(const Word* owned, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) release(Handle(owned[i]), false);
  drop_spares();
}

}  // namespace guardjit::runtime
