#include "cpython/internal.h"
// The internal headers come first.
#include <internal/pycore_runtime.h>

#include "cpython/safe_points.h"

#include <pthread.h>

#include <atomic>

#if PY_VERSION_HEX < 0x030C0000
extern "C" int _PyEval_AddPendingCall(PyInterpreterState*, int (*)(void*), void*);
#elif PY_VERSION_HEX < 0x030D0000
extern "C" int _PyEval_AddPendingCall(PyInterpreterState*, int (*)(void*), void*, int);
#endif

namespace guardjit {
namespace {

enum class Request { kNone, kWaiting, kBeingServed };

SafePointHandlers handlers;
std::atomic<Request> request{Request::kNone};

int serve_request(void*) {
  request = Request::kBeingServed;
  const bool succeeded = handlers.on_request();
  request = Request::kNone;
  return succeeded ? 0 : -1;
}

#if PY_VERSION_HEX < 0x030C0000

// Only the main thread runs pending calls. Any other is reached by a trace function that has no
// object, so that sys.gettrace() does not show it, and that removes itself when it has done.

constexpr int kMostTracedEvents = 20'000;

struct Watch {
  const void* code = nullptr;  // Only compared.
  int events_left = 0;
  bool covers_all_code = false;
};
constinit thread_local Watch watch;

void set_trace_function(PyThreadState* thread, Py_tracefunc function) {
  thread->c_tracefunc = function;
  const bool is_traced = thread->tracing == 0 && (function || thread->c_profilefunc);
  thread->cframe->use_tracing = is_traced ? 255 : 0;
}

int trace(PyObject*, PyFrameObject* frame, int event, PyObject*) {
  if (!watch.covers_all_code && --watch.events_left < 0) {
    const bool was_watching = std::exchange(watch, {}).code != nullptr;
    if (event != PyTrace_LINE) return 0;
    set_trace_function(PyThreadState_Get(), nullptr);
    return was_watching || handlers.on_request() ? 0 : -1;
  }
  PyCodeObject* code = frame->f_frame->f_code;
  if (event != PyTrace_LINE || !(watch.covers_all_code || watch.code == code)) return 0;
  return handlers.on_header(code, _PyInterpreterFrame_LASTI(frame->f_frame)) ? 0 : -1;
}

std::atomic<const PyThreadState*> main_state{nullptr};  // Only compared.

// CPython has computed this flag for our thread, which can serve neither calls nor signals. It must
// not stay set for a thread that cannot serve them either: under a tracer, that thread would repeat
// the check at the start of a function for ever.
void update_eval_breaker(PyInterpreterState* interpreter) {
  const auto running = _Py_atomic_load_relaxed(&_PyRuntime.gilstate.tstate_current);
  const bool can_serve = running == reinterpret_cast<uintptr_t>(main_state.load()) &&
                         __atomic_load_n(&_PyRuntime.main_thread, __ATOMIC_RELAXED) != 0;
  auto& state = interpreter->ceval;
  _Py_atomic_store(&state.eval_breaker, can_serve);
  if (_Py_atomic_load(&state.gil_drop_request) ||
      __atomic_load_n(&state.pending.async_exc, __ATOMIC_SEQ_CST)) {
    _Py_atomic_store(&state.eval_breaker, 1);
  }
}

void request_of_other_threads(PyInterpreterState* interpreter) {
  if (__atomic_load_n(&interpreter->threads.count, __ATOMIC_RELAXED) == 0) return;
  const PyGILState_STATE held = PyGILState_Ensure();
  PyThread_acquire_lock(_PyRuntime.interpreters.mutex, WAIT_LOCK);
  for (PyThreadState* thread = interpreter->threads.head; thread; thread = thread->next) {
    if (thread->thread_id != _PyRuntime.main_thread && top_frame(thread) && !thread->c_tracefunc) {
      set_trace_function(thread, trace);
    }
  }
  PyThread_release_lock(_PyRuntime.interpreters.mutex);
  PyGILState_Release(held);
}

#else

// The first is the number that sys.monitoring sets aside for optimisers; the others have no owner.
constexpr int kTools[] = {5, 4, 3};

// Changed by one thread at a time.
std::atomic_flag is_changing_watch;
int tool = -1;
PyObject* watched_code = nullptr;

PyObject* on_jump(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  if (count == 3 && PyCode_Check(arguments[0])) {
    const long from = PyLong_AsLong(arguments[1]), to = PyLong_AsLong(arguments[2]);
    auto* code = reinterpret_cast<PyCodeObject*>(arguments[0]);
    if (to <= from && !handlers.on_header(code, static_cast<int>(to / 2))) return nullptr;
  }
  return retain(Py_None).release();
}

template <typename... Arguments>
bool call_monitoring(const char* name, const char* format, Arguments... arguments) {
  PyObject* monitoring = PySys_GetObject("monitoring");
  return !monitoring || steal(PyObject_CallMethod(monitoring, name, format, arguments...));
}

bool set_events(int events) {
  return watched_code ? call_monitoring("set_local_events", "iOi", tool, watched_code, events)
                      : call_monitoring("set_events", "ii", tool, events);
}

bool release_tool() {
  if (tool < 0) return true;
  const bool released =
      set_events(0) &&
      call_monitoring("register_callback", "iiO", tool, 1 << PY_MONITORING_EVENT_JUMP, Py_None) &&
      call_monitoring("free_tool_id", "i", tool);
  tool = -1;
  steal(std::exchange(watched_code, nullptr));
  return released;
}

bool start_watch(Borrowed<PyCodeObject> code) {
  static PyMethodDef definition = {"on_jump", _PyCFunction_CAST(on_jump), METH_FASTCALL, nullptr};
  constexpr int kJump = 1 << PY_MONITORING_EVENT_JUMP;
  for (const int candidate : kTools) {
    if (call_monitoring("use_tool_id", "is", candidate, "guardjit")) {
      tool = candidate;
      watched_code = retain(code.object()).release();
      const Ref<> callback = steal(PyCFunction_New(&definition, nullptr));
      return callback && call_monitoring("register_callback", "iiO", tool, kJump, callback.get()) &&
             set_events(kJump);
    }
    if (!PyErr_ExceptionMatches(PyExc_ValueError)) return false;
    PyErr_Clear();
  }
  return true;
}

#endif

}  // namespace

void prepare_safe_points(SafePointHandlers given) {
  handlers = given;
  pthread_atfork(nullptr, nullptr, [] { request = Request::kNone; });
#if PY_VERSION_HEX < 0x030C0000
  main_state =
      _PyOS_IsMainThread() ? PyThreadState_Get() : &PyInterpreterState_Main()->_initial_thread;
  pthread_atfork(nullptr, nullptr, [] { main_state = PyGILState_GetThisThreadState(); });
#endif
}

bool is_request_waiting() { return request != Request::kNone; }

void request_safe_point() {
  PyInterpreterState* interpreter = PyInterpreterState_Main();
  Request found = Request::kNone;
  if (request.compare_exchange_strong(found, Request::kWaiting)) {
#if PY_VERSION_HEX >= 0x030C0000
    const int status = _PyEval_AddPendingCall(interpreter, serve_request, nullptr, 0);
#else
    const int status = _PyEval_AddPendingCall(interpreter, serve_request, nullptr);
#endif
    if (status != 0) request = Request::kNone;
  }
#if PY_VERSION_HEX < 0x030C0000
  if (found != Request::kBeingServed) update_eval_breaker(interpreter);
  if (found == Request::kWaiting) request_of_other_threads(interpreter);
#elif PY_VERSION_HEX < 0x030D0000
  // CPython has just computed this flag for our thread, which could serve neither calls nor
  // signals.
  if (found != Request::kBeingServed) _Py_atomic_store_relaxed(&interpreter->ceval.eval_breaker, 1);
#endif
}

#if PY_VERSION_HEX < 0x030C0000

bool watch_headers(Borrowed<PyCodeObject> code) {
  PyThreadState* thread = PyThreadState_Get();
  if (thread->c_tracefunc && thread->c_tracefunc != trace) return true;
  watch = {code.get(), kMostTracedEvents, !code};
  set_trace_function(thread, trace);
  return true;
}

bool stop_watching_headers() {
  watch = {};
  if (PyThreadState* thread = PyThreadState_Get(); thread->c_tracefunc == trace) {
    set_trace_function(thread, nullptr);
  }
  return true;
}

bool is_own_trace_function(Py_tracefunc function) { return function == trace; }

#else

bool watch_headers(Borrowed<PyCodeObject> code) {
  if (is_changing_watch.test_and_set()) return true;
  const bool started = release_tool() && start_watch(code);
  is_changing_watch.clear();
  return started;
}

bool stop_watching_headers() {
  if (is_changing_watch.test_and_set()) return true;
  const bool stopped = release_tool();
  is_changing_watch.clear();
  return stopped;
}

bool is_own_trace_function(Py_tracefunc) { return false; }

#endif

}  // namespace guardjit
