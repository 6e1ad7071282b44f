#include "cpython/internal.h"

#include "cpython/tracing.h"

#include <atomic>
#include <cstring>

#include "cpython/safe_points.h"

namespace guardjit {

#if PY_VERSION_HEX >= 0x030C0000
namespace {

constexpr int kDebuggerTool = 0, kCoverageTool = 1, kToolCount = 6;

// Changes whenever any tool's global events do.
uint64_t monitoring_version(PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030D0000
  return __atomic_load_n(&thread->eval_breaker, __ATOMIC_RELAXED) >> _PY_EVAL_EVENTS_BITS;
#else
  return thread->interp->monitoring_version;
#endif
}

long events_of(int tool) {
  PyObject* monitoring = PySys_GetObject("monitoring");
  if (monitoring == nullptr) return 0;
  const Ref<> events = steal(PyObject_CallMethod(monitoring, "get_events", "i", tool));
  const long mask = events ? PyLong_AsLong(events.get()) : 0;
  PyErr_Clear();
  return mask;
}

// Asks again only when some tool's events have changed.
template <bool (*kQuestion)()>
bool remembered(PyThreadState* thread) {
  static std::atomic<uint64_t> last_answer{0};  // The version, then the answer in the lowest bit.
  const uint64_t version = monitoring_version(thread);
  uint64_t answer = last_answer.load(std::memory_order_relaxed);
  if (answer >> 1 != version) [[unlikely]] {
    answer = version << 1 | kQuestion();
    last_answer.store(answer, std::memory_order_relaxed);
  }
  return answer & 1;
}

bool profiler_wants_calls() {
  return events_of(kProfilerTool) & (1 << PY_MONITORING_EVENT_PY_START);
}

// Debuggers and coverage tools wait for a function to start, and only then ask for its lines.
bool some_tool_wants_lines() {
  for (int tool = 0; tool < kToolCount; ++tool) {
    const long mask = events_of(tool);
    if (mask != 0 && (tool == kDebuggerTool || tool == kCoverageTool)) return true;
    if (tool != kProfilerTool && (mask & (1 << PY_MONITORING_EVENT_LINE))) return true;
  }
  return false;
}

bool lines_are_monitored(PyThreadState* thread, Borrowed<PyCodeObject> code) {
  if (remembered<some_tool_wants_lines>(thread)) return true;
  const auto* local = code->_co_monitoring;
  return local && local->local_monitors.tools[PY_MONITORING_EVENT_LINE];
}

}  // namespace
#endif

bool lines_are_traced([[maybe_unused]] Borrowed<PyCodeObject> code) {
  PyThreadState* thread = PyThreadState_Get();
#if PY_VERSION_HEX >= 0x030C0000
  if (lines_are_monitored(thread, code)) return true;
#endif
  return thread->c_tracefunc != nullptr && !is_own_trace_function(thread->c_tracefunc);
}

bool calls_are_profiled(PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030C0000
  return remembered<profiler_wants_calls>(thread);
#else
  if (thread->c_profileobj == nullptr || thread->c_profilefunc == nullptr) return false;
  for (PyTypeObject* type = Py_TYPE(thread->c_profileobj); type; type = type->tp_base) {
    if (std::strcmp(type->tp_name, "_lsprof.Profiler") == 0) return true;
  }
  return false;
#endif
}

}  // namespace guardjit
