#include "cpython/internal.h"

#include "cpython/profilers.h"

#include <frameobject.h>

#include <atomic>
#include <cstring>
#include <new>

#include "cpython/layouts/objects.h"
#include "cpython/running_frame.h"
#include "cpython/tracing.h"

namespace guardjit {
namespace {

// The frame owns nothing and has no slots in use.
void describe(_PyInterpreterFrame& frame, PyFunctionObject* function, PyCodeObject* code) {
  _Py_CODEUNIT* before_start = _PyCode_CODE(code) - 1;
  [[maybe_unused]] auto* callee = reinterpret_cast<PyObject*>(function);
#if PY_VERSION_HEX >= 0x030E0000
  frame.f_executable = PyStackRef_FromPyObjectSteal(reinterpret_cast<PyObject*>(code));
  frame.f_funcobj = PyStackRef_FromPyObjectSteal(callee);
  frame.instr_ptr = before_start;
  frame.stackpointer = frame.localsplus;
#elif PY_VERSION_HEX >= 0x030D0000
  frame.f_executable = reinterpret_cast<PyObject*>(code);
  frame.f_funcobj = callee;
  frame.instr_ptr = before_start;
#elif PY_VERSION_HEX >= 0x030C0000
  frame.f_code = code;
  frame.f_funcobj = callee;
  frame.prev_instr = before_start;
#else
  frame.f_code = code;
  frame.f_func = function;
  frame.prev_instr = before_start;
#endif
  frame.f_globals = function->func_globals;
  frame.f_builtins = function->func_builtins;
  frame.owner = FRAME_OWNED_BY_THREAD;
}

// Each of these sends one event. `outcome` is null at the start, else the result or the exception.
#if PY_VERSION_HEX >= 0x030D0000
bool send(Borrowed<PyCodeObject> code, Borrowed<> outcome, bool raised) {
  PyMonitoringState state{};
  state.active = 1 << kProfilerTool;
  if (!outcome) return PyMonitoring_FirePyStartEvent(&state, code.object(), 0) == 0;
  if (!raised) return PyMonitoring_FirePyReturnEvent(&state, code.object(), 0, outcome) == 0;
  raise_again(retain(outcome.get()));
  if (PyMonitoring_FirePyUnwindEvent(&state, code.object(), 0) != 0) return false;
  PyErr_Clear();
  return true;
}
#elif PY_VERSION_HEX >= 0x030C0000
bool send(Borrowed<PyCodeObject> code, Borrowed<> outcome, bool raised) {
  const int event = !outcome ? PY_MONITORING_EVENT_PY_START
                    : raised ? PY_MONITORING_EVENT_PY_UNWIND
                             : PY_MONITORING_EVENT_PY_RETURN;
  PyThreadState* thread = PyThreadState_Get();
  const Ref<> callback = retain(thread->interp->monitoring_callables[kProfilerTool][event]);
  if (!callback) return true;
  PyThreadState_EnterTracing(thread);
  const Ref<> answer = steal(PyObject_CallFunction(callback.get(), outcome ? "OiO" : "Oi",
                                                   code.object(), 0, outcome.get()));
  PyThreadState_LeaveTracing(thread);
  return bool(answer);
}
#else
bool send(Borrowed<PyCodeObject> code, Borrowed<> outcome, bool) {
  PyThreadState* thread = PyThreadState_Get();
  const Ref<PyFrameObject> frame = steal(PyFrame_New(thread, code, PyEval_GetGlobals(), nullptr));
  if (!frame) return false;
  if (!calls_are_profiled(thread)) return true;
  const Ref<> profiler = retain(thread->c_profileobj);
  PyThreadState_EnterTracing(thread);
  const int event = outcome ? PyTrace_RETURN : PyTrace_CALL;
  const int status = thread->c_profilefunc(profiler.get(), frame.get(), event, Py_None);
  PyThreadState_LeaveTracing(thread);
  return status == 0;
}
#endif

}  // namespace

ShadowFrame::ShadowFrame(Borrowed<> function, Borrowed<PyCodeObject> code)
    : thread_(PyThreadState_Get()), is_profiled_(calls_are_profiled(thread_) && !thread_->tracing) {
  static_assert(sizeof(_PyInterpreterFrame) <= sizeof(frame_));
  // GCC would clear it in one piece with a string instruction, which takes longer than the rest.
  constexpr size_t kHalf = sizeof(frame_) / 2;
  std::memset(frame_, 0, kHalf);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  std::memset(frame_ + kHalf, 0, kHalf);
  auto* frame = std::launder(reinterpret_cast<_PyInterpreterFrame*>(frame_));
  describe(*frame, reinterpret_cast<PyFunctionObject*>(function.get()), code);
  frame->previous = top_frame(thread_);
  __atomic_store_n(&top_frame(thread_), frame, __ATOMIC_RELEASE);
}

ShadowFrame::~ShadowFrame() {
  auto* frame = std::launder(reinterpret_cast<_PyInterpreterFrame*>(frame_));
  top_frame(thread_) = frame->previous;
#if PY_VERSION_HEX >= 0x030F0000
  if (thread_->last_profiled_frame == frame) thread_->last_profiled_frame = frame->previous;
#endif
}

bool announce_call(Borrowed<PyCodeObject> code) { return send(code, nullptr, false); }

Ref<> announce_return(Borrowed<PyCodeObject> code, Ref<> result) {
  if (result) return send(code, result, false) ? std::move(result) : Ref<>();
  Ref<> exception = take_exception();
  if (send(code, exception, true)) raise_again(std::move(exception));
  return {};
}

Ref<PyCodeObject> profiler_alias_of(Borrowed<PyCodeObject> code) {
  // Profilers tell code apart by address, so each alias is made once. They hold only strings.
  static PyObject* const made = PyDict_New();
  if (made == nullptr) return retain(code.get());
  const Ref<> key =
      steal(Py_BuildValue("OOi", code->co_filename, code->co_name, code->co_firstlineno));
  if (!key) return {};
  Ref<> found = dict_item(made, key);
  if (!found) {
    const Ref<> file = steal(PyUnicode_EncodeFSDefault(code->co_filename));
    const char* name = file ? PyUnicode_AsUTF8(code->co_name) : nullptr;
    if (name == nullptr) return PyErr_Clear(), retain(code.get());
    const Ref<PyCodeObject> fresh =
        steal(PyCode_NewEmpty(PyBytes_AS_STRING(file.get()), name, code->co_firstlineno + 1));
    if (fresh) found = retain(PyDict_SetDefault(made, key.get(), fresh.object()));
  }
  return steal(reinterpret_cast<PyCodeObject*>(found.release()));
}

}  // namespace guardjit
