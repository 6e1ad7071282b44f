#include "cpython/internal.h"

#include "cpython/tracing.h"

#include <atomic>

namespace guardjit {

#if PY_VERSION_HEX >= 0x030C0000
namespace {

constexpr int kDebuggerTool = 0, kCoverageTool = 1, kProfilerTool = 2, kToolCount = 6;

// Changes whenever any tool's global events do.
uint64_t monitoring_version(PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030D0000
  return __atomic_load_n(&thread->eval_breaker, __ATOMIC_RELAXED) >> _PY_EVAL_EVENTS_BITS;
#else
  return thread->interp->monitoring_version;
#endif
}

// Debuggers and coverage tools wait for a function to start, and only then ask for its lines.
bool some_tool_wants_lines() {
  PyObject* monitoring = PySys_GetObject("monitoring");
  for (int tool = 0; monitoring != nullptr && tool < kToolCount; ++tool) {
    Ref<> events = steal(PyObject_CallMethod(monitoring, "get_events", "i", tool));
    const long mask = events ? PyLong_AsLong(events.get()) : 0;
    PyErr_Clear();
    if (mask != 0 && (tool == kDebuggerTool || tool == kCoverageTool)) return true;
    if (tool != kProfilerTool && (mask & (1 << PY_MONITORING_EVENT_LINE))) return true;
  }
  return false;
}

bool lines_are_monitored(PyThreadState* thread, Borrowed<PyCodeObject> code) {
  static std::atomic<uint64_t> last_answer{0};  // The version, then the answer in the lowest bit.
  const uint64_t version = monitoring_version(thread);
  uint64_t answer = last_answer.load(std::memory_order_relaxed);
  if (answer >> 1 != version) [[unlikely]] {
    answer = version << 1 | some_tool_wants_lines();
    last_answer.store(answer, std::memory_order_relaxed);
  }
  const auto* local = code->_co_monitoring;
  return (answer & 1) || (local && local->local_monitors.tools[PY_MONITORING_EVENT_LINE]);
}

}  // namespace
#endif

bool lines_are_traced([[maybe_unused]] Borrowed<PyCodeObject> code) {
  PyThreadState* thread = PyThreadState_Get();
#if PY_VERSION_HEX >= 0x030C0000
  if (lines_are_monitored(thread, code)) return true;
#endif
  return thread->c_tracefunc != nullptr;
}

}  // namespace guardjit
