#include "sampling/loop_entry.h"

#include "cache/extra_state.h"
#include "cpython/interrupted_frame.h"
#include "cpython/safe_points.h"
#include "resume/handover.h"
#include "sampling/sampler.h"

namespace guardjit {
namespace {

// Null while every loop is watched.
SharedRef<>& watched_headers() {
  static auto* const held = new SharedRef<>;  // Outlives the interpreter, so is never destroyed.
  return *held;
}

// The policy's answer: a LoopEntry of tiering/loop_entry.py.
struct Plan {
  PyCodeObject* original = nullptr;
  long point = 0;
  FrameMap map;
  Py_ssize_t stack_depth = 0;
  Endings endings;

  bool parse(Borrowed<> answer) {
    PyObject *description, *constants;
    if (!PyArg_ParseTuple(answer, "O!lO!n(iO!ii)", &PyCode_Type, &original, &point, &PyTuple_Type,
                          &description, &stack_depth, &endings.return_value, &PyTuple_Type,
                          &constants, &endings.reraise, &endings.reraise_operands)) {
      return false;
    }
    endings.constants = constants;
    return map.parse(description);
  }
};

// The iterator of the outermost `for` loop, or the trips left if it is over a range, or None.
Ref<> outermost_loop(const RunningFrame& frame, size_t depth) {
  for (size_t position = 0; position < depth; ++position) {
    const Borrowed<> value = frame.get(frame.stack_base() + position);
    if (!value) continue;
    if (const auto range = range_state(value)) {
      const __int128 trips = (__int128{range->stop} - range->next) / range->step;
      return steal(PyLong_FromLongLong(static_cast<long long>(trips)));
    }
    if (PyIter_Check(value)) return retain(value.get());
    if (PySequence_Check(value)) break;
  }
  return retain(Py_None);
}

bool enter(InterruptedFrame& frame, RunningFrame slots, Borrowed<PyCodeObject> code,
           const Plan& plan) {
  const Ref<Client> client = sampling_client();
  const ExtraState* state = ExtraState::find(plan.original);
  if (!client || !state || plan.stack_depth != static_cast<Py_ssize_t>(frame.stack_depth())) {
    return true;
  }
  const Ref<> function = retain(slots.function().get()), held_code = retain(code.object());
  auto* original = reinterpret_cast<PyObject*>(plan.original);
  Ref<Resume> resume = NativeType<Resume>::make();
  if (resume) {
    resume->point = Point(plan.point);
    resume->function = PyFunction_GET_CODE(function.get()) == original
                           ? function
                           : function_like(function, original);
  }
  if (!resume || !resume->function || !(resume->values = plan.map.take(slots))) {
    return PyErr_Clear(), true;  // Short of memory, the loop goes on as it is.
  }
  frame.withdraw();
  return frame.end(finish({client, state->stats}, std::move(resume)), plan.endings);
}

}  // namespace

bool watch_loops(Borrowed<PyCodeObject> code, Ref<> headers) {
  watched_headers().exchange(code ? std::move(headers) : Ref<>());
  return watch_headers(code);
}

bool arrive_at_header(Borrowed<PyCodeObject> code, int offset) {
  if (thread_context.frozen > 0 || !is_sampled(thread_context, code)) return true;
  if (const Ref<> headers = watched_headers().load()) {
    const Ref<> number = steal(PyLong_FromLong(offset));
    const int found = number ? PySet_Contains(headers.get(), number.get()) : -1;
    if (found <= 0) return found == 0;
    if (!stop_watching_headers()) return false;
  } else if (const ExtraState* state = ExtraState::find(code); state && state->has_no_header) {
    return true;
  }
  InterruptedFrame frame;
  const std::optional<RunningFrame> slots = RunningFrame::current();
  if (!slots || !frame.is_replaceable() || slots->is_observed()) return true;
  const Ref<> answer = [&] {
    const Ref<> loop = outermost_loop(*slots, frame.stack_depth());
    const Ref<> arguments = steal(Py_BuildValue("OiO", code.object(), offset, loop.get()));
    return arguments ? ask_policy("arrive", arguments) : Ref<>();
  }();
  if (!answer) return false;
  // Signal handlers and other threads have run since, and may have taken hold of the frame.
  if (answer.get() == Py_None || slots->is_observed()) return true;
  Plan plan;
  return plan.parse(answer) && enter(frame, *slots, code, plan);
}

}  // namespace guardjit
