#include "cpython/internal.h"

#include "cpython/frame_hook.h"

#include <pthread.h>

#include <atomic>

#include "cpython/stack.h"

namespace guardjit {

Borrowed<PyCodeObject> FreshFrame::code() const { return code_of(frame_); }

Borrowed<> FreshFrame::function() const { return function_of(frame_); }

Borrowed<> FreshFrame::argument(size_t index) const {
  const auto* locals = frame_->localsplus;
#if PY_VERSION_HEX >= 0x030E0000
  return PyStackRef_AsPyObjectBorrow(locals[index]);
#else
  return locals[index];
#endif
}

namespace {

FrameHandler handler = nullptr;
std::atomic<_PyFrameEvalFunction> earlier_hook{_PyEval_EvalFrameDefault};
std::atomic<int> users{0};
constinit thread_local int users_on_this_thread = 0;
std::atomic<bool> is_held_for_process{false};  // Counts as one user.

// The frame that this thread has passed to `earlier_hook`. If it comes back, the chain is a ring.
constinit thread_local _PyInterpreterFrame* frame_passed_on = nullptr;

// A function that does nothing, called to find out whether another hook passes frames on to ours.
PyObject* probe = nullptr;
constinit thread_local bool probe_was_seen = false;

// Serialises changes of the hook. It is held while the world stops, so it must be CPython's own.
class InstallLock {
 public:
#ifdef Py_GIL_DISABLED
  InstallLock() { PyMutex_Lock(&mutex_); }
  ~InstallLock() { PyMutex_Unlock(&mutex_); }
  static void reset() { mutex_ = {}; }

 private:
  static inline PyMutex mutex_{};
#else
  InstallLock() {}
  static void reset() {}
#endif
};

_PyFrameEvalFunction outermost_hook() {
  return _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get());
}

// Under another hook ours stays in the chain, idle, since that hook may still call it.
void remove_if_unused() {
  InstallLock lock;
  if (users == 0 && frame_hook_is_outermost()) {
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), earlier_hook);
  }
}

// Releases a frame that will not run, leaving any pending error as it is.
void discard([[maybe_unused]] PyThreadState* thread, [[maybe_unused]] _PyInterpreterFrame* frame) {
#if PY_VERSION_HEX >= 0x030D0000
  _PyEval_FrameClearAndPop(thread, frame);
#elif PY_VERSION_HEX >= 0x030C0000
  // Only the evaluator can pop a frame here, so it is made to unwind one, unseen by any tracer.
  PyObject* pending = PyErr_GetRaisedException();
  PyErr_SetNone(PyExc_GeneratorExit);
  PyThreadState_EnterTracing(thread);
  _PyEval_EvalFrameDefault(thread, frame, /*throwflag=*/1);
  PyThreadState_LeaveTracing(thread);
  PyErr_SetRaisedException(pending);
#endif
  // On 3.11 the caller pops it.
}

bool is_fresh_call(_PyInterpreterFrame* frame) {
  constexpr int kResumable = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR;
  return (FreshFrame(frame).code()->co_flags & (CO_OPTIMIZED | kResumable)) == CO_OPTIMIZED;
}

[[gnu::noinline]] PyObject* pass_to_earlier_hook(PyThreadState* thread, _PyInterpreterFrame* frame,
                                                 int throwing) {
  if (frame_passed_on == frame) return _PyEval_EvalFrameDefault(thread, frame, throwing);
  _PyInterpreterFrame* outer = std::exchange(frame_passed_on, frame);
  PyObject* result = earlier_hook.load()(thread, frame, throwing);
  frame_passed_on = outer;
  return result;
}

PyObject* evaluate(PyThreadState* thread, _PyInterpreterFrame* frame, int throwing) {
  if (!check_stack()) {
    // A generator's frame must be unwound, and on 3.14 may not be popped from here.
    if (frame->owner != FRAME_OWNED_BY_THREAD) return _PyEval_EvalFrameDefault(thread, frame, 1);
    discard(thread, frame);
    return nullptr;
  }
  if (!throwing && is_fresh_call(frame)) {
    if (FreshFrame(frame).function() == probe) {
      probe_was_seen = true;
    } else if (users.load(std::memory_order_relaxed) == 0) {
      if (frame_hook_is_outermost()) remove_if_unused();
    } else if (!thread->tracing) {
      Ref<> result = handler(FreshFrame(frame));
      if (result || PyErr_Occurred()) {
        discard(thread, frame);
        return result.release();
      }
    }
  }
  if (earlier_hook.load(std::memory_order_relaxed) != _PyEval_EvalFrameDefault) {
    return pass_to_earlier_hook(thread, frame, throwing);
  }
  return _PyEval_EvalFrameDefault(thread, frame, throwing);
}

bool frames_reach_our_hook() {
  if (outermost_hook() == _PyEval_EvalFrameDefault) return false;
  if (frame_hook_is_outermost()) return true;
  probe_was_seen = false;
  if (!steal(PyObject_CallNoArgs(probe))) PyErr_WriteUnraisable(probe);
  return probe_was_seen;
}

void forget_other_threads() {
  InstallLock::reset();
  users = users_on_this_thread + is_held_for_process;
}

// False if frames reached the hook already.
bool install() {
  if (frames_reach_our_hook()) return false;
  InstallLock lock;
  if (frame_hook_is_outermost()) return false;
  earlier_hook = outermost_hook();
  _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), evaluate);
  return true;
}

}  // namespace

bool prepare_frame_hook(FrameHandler frame_handler) {
  handler = frame_handler;
  pthread_atfork(nullptr, nullptr, forget_other_threads);
  Ref<> globals = steal(PyDict_New());
  if (!globals) return false;
  probe = PyRun_String("lambda: None", Py_eval_input, globals.get(), globals.get());
  return probe != nullptr;
}

void retain_frame_hook() {
  {
    InstallLock lock;
    ++users;
    ++users_on_this_thread;
  }
  install();
}

bool hold_frame_hook(bool held) {
  bool was_held;
  {
    InstallLock lock;
    was_held = is_held_for_process.exchange(held);
    users += held - was_held;
  }
  if (held) return install() && was_held;
  if (was_held) remove_if_unused();
  return false;
}

void release_frame_hook() {
  --users_on_this_thread;
  if (--users == 0) remove_if_unused();
}

bool frame_hook_is_outermost() { return outermost_hook() == evaluate; }

}  // namespace guardjit
