#include "cpython/internal.h"
// The internal headers come first.
#include <internal/pycore_runtime.h>

#include "cpython/interrupts.h"

#include <pthread.h>

#include "cpython/running_frame.h"

namespace guardjit {
namespace {

PyObject* interrupted_type = nullptr;
PyObject* empty_function = nullptr;  // Entering it makes the interpreter raise what is pending.
unsigned forks = 0;                  // Counted in the child.

class Deferral;
constinit thread_local Deferral* current = nullptr;

unsigned long main_thread() { return __atomic_load_n(&_PyRuntime.main_thread, __ATOMIC_RELAXED); }
void set_main_thread(unsigned long id) {
  __atomic_store_n(&_PyRuntime.main_thread, id, __ATOMIC_RELAXED);
}

// Signal handlers and pending calls run only on the main thread, so they wait while no thread is
// the main one. An asynchronous exception goes to the newest thread state with the thread's id, so
// it waits in a spare state that never runs.
class Deferral {
 public:
  Deferral() { begin(); }
  Deferral(const Deferral&) = delete;

  // Makes the thread take its interrupts now. `again` defers those that come later.
  void deliver(bool again) {
    const bool asynchronous = end();
    if (Py_MakePendingCalls() < 0) keep_exception();
    if (asynchronous && !steal(PyObject_CallNoArgs(empty_function))) keep_exception();
    if (again) begin();
  }

  // The same, without the cost of a new thread state if nothing waits in the present one.
  void poll() {
    if (raised_) return;
    if (has_asynchronous_exception()) return deliver(/*again=*/true);
    if (!is_main_) return;
    unmask_signals();
    if (Py_MakePendingCalls() < 0) keep_exception();
    mask_signals();
  }

  const Ref<>& raised() const { return raised_; }

 private:
  // A later exception replaces an earlier one, as it would while that one unwinds the stack.
  void keep_exception() {
    Ref<> exception = take_exception();
    if (raised_ && raised_.get() != exception.get()) {
      PyException_SetContext(exception.get(), raised_.release());
    }
    raised_ = std::move(exception);
  }

  void mask_signals() {
    is_main_ = main_thread() == thread_;
    if (is_main_) set_main_thread(0);
    current = this;
  }

  void unmask_signals() {
    current = nullptr;
    if (is_main_) set_main_thread(thread_);
  }

  // A forked child has deleted every thread state but the running one.
  PyThreadState* spare() const { return forks == forks_ ? spare_ : nullptr; }

  bool has_asynchronous_exception() const {
    auto waits = [](PyThreadState* state) {
      return state && __atomic_load_n(&state->async_exc, __ATOMIC_ACQUIRE);
    };
    return waits(spare()) || waits(PyThreadState_Get());
  }

  void begin() {
    forks_ = forks;
    spare_ = PyThreadState_New(PyInterpreterState_Get());
    mask_signals();
  }

  // True if an asynchronous exception is now pending on the running thread state.
  bool end() {
    unmask_signals();
    if (PyThreadState* state = spare()) {
      // Without a GIL, an exception could otherwise arrive there while the state is being deleted.
      __atomic_store_n(&state->thread_id, 0, __ATOMIC_SEQ_CST);
      const Ref<> waiting =
          steal(__atomic_exchange_n(&state->async_exc, nullptr, __ATOMIC_ACQ_REL));
      PyThreadState_Clear(state);
      PyThreadState_Delete(state);
      if (waiting) PyThreadState_SetAsyncExc(thread_, waiting.get());
    }
    spare_ = nullptr;
    return has_asynchronous_exception();
  }

  const unsigned long thread_ = PyThread_get_thread_ident();
  bool is_main_ = false;
  unsigned forks_ = 0;
  PyThreadState* spare_ = nullptr;
  Ref<> raised_;
};

// Whether a list or tuple has a signal number followed by `interrupted`, itself or in `*args`.
bool has_handler_arguments(PyObject* values, PyObject* interrupted, bool nested) {
  PyObject* const* items = PySequence_Fast_ITEMS(values);
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(values); ++i) {
    if (i > 0 && items[i] == interrupted && PyLong_Check(items[i - 1])) return true;
    if (!nested && PyTuple_CheckExact(items[i]) &&
        has_handler_arguments(items[i], interrupted, /*nested=*/true)) {
      return true;
    }
  }
  return false;
}

// A handler may be any callable, and may have been uninstalled since. It is known by its arguments.
bool is_signal_handler(PyFrameObject* frame) {
  const Ref<PyFrameObject> caller = steal(PyFrame_GetBack(frame));
  const Ref<> locals = caller ? steal(PyFrame_GetLocals(frame)) : Ref<>();
  const Ref<> values = locals ? steal(PyMapping_Values(locals.get())) : Ref<>();
  PyErr_Clear();
  return values && has_handler_arguments(values.get(), caller.object(), /*nested=*/false);
}

}  // namespace

bool came_from_signal_handler(Borrowed<> exception) {
  const Ref<> traceback = steal(PyException_GetTraceback(exception));
  auto* entry = reinterpret_cast<PyTracebackObject*>(traceback.get());
  while (entry != nullptr && !is_signal_handler(entry->tb_frame)) entry = entry->tb_next;
  return entry != nullptr;
}

Borrowed<> prepare_interrupts() {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
  const Ref<> globals = steal(PyDict_New());
  if (!globals) return {};
  empty_function = PyRun_String("lambda: None", Py_eval_input, globals.get(), globals.get());
  if (empty_function == nullptr) return {};
  interrupted_type =
      PyErr_NewException("guardjit._cache.Interrupted", PyExc_BaseException, nullptr);
  return interrupted_type;
}

Ref<> call_deferring_interrupts(Borrowed<> function, Borrowed<> arguments) {
  if (current) return steal(PyObject_CallObject(function, arguments));
  Deferral deferral;
  deferral.poll();  // What was on its way already must not be raised inside the function.
  Ref<> result, failure;
  if (!deferral.raised() && !(result = steal(PyObject_CallObject(function, arguments)))) {
    failure = take_exception();
  }
  if (deferral.raised()) failure.reset();  // Its traceback may hold objects with finalizers.
  deferral.deliver(/*again=*/false);
  if (deferral.raised()) failure = deferral.raised();
  if (!failure) return result;
  result.reset();
  raise_again(std::move(failure));
  return {};
}

bool check_interrupts() {
  Deferral* deferral = current;
  if (deferral == nullptr) return true;
  deferral->poll();
  if (!deferral->raised()) return true;
  PyErr_SetNone(interrupted_type);
  return false;
}

}  // namespace guardjit
