#include "cpython/internal.h"

#include "cpython/interrupted_frame.h"

#include <algorithm>

#include "cpython/running_frame.h"

namespace guardjit {
namespace {

int& current_event(PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030C0000
  return thread->what_event;
#else
  return thread->tracing_what;
#endif
}

// Compiled code may give an equal number in place of the constant itself.
int return_of(Borrowed<> result, Borrowed<> constants) {
  long offset = 0;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(constants.get()); ++i) {
    PyObject* pair = PyTuple_GET_ITEM(constants.get(), i);
    offset = PyLong_AsLong(PyTuple_GET_ITEM(pair, 1));
    PyObject* constant = PyTuple_GET_ITEM(pair, 0);
    if (Py_IS_TYPE(constant, Py_TYPE(result.get())) &&
        PyObject_RichCompareBool(constant, result, Py_EQ) > 0) {
      break;
    }
  }
  return static_cast<int>(offset);
}

// Any exception that a library keeps from its import holds the module's frame, and does no harm.
// A module that has a name for its frame means to read it.
bool is_in_its_globals(_PyInterpreterFrame* frame) {
  auto* object = reinterpret_cast<PyObject*>(frame->frame_obj);
  if (object == nullptr || Py_REFCNT(object) == 1) return false;
  const Ref<> values = steal(PyDict_Values(frame->f_globals));
  if (!values) return PyErr_Clear(), true;
  PyObject** first = PySequence_Fast_ITEMS(values.get());
  return std::count(first, first + PyList_GET_SIZE(values.get()), object) > 0;
}

}  // namespace

InterruptedFrame::InterruptedFrame() : thread_(PyThreadState_Get()), frame_(top_frame(thread_)) {}

size_t InterruptedFrame::stack_depth() const {
#if PY_VERSION_HEX >= 0x030E0000
  const auto top = frame_->stackpointer - frame_->localsplus;
#else
  const auto top = frame_->stacktop;
#endif
  return static_cast<size_t>(top - code_of(frame_)->co_nlocalsplus);
}

void InterruptedFrame::set_stack_depth(size_t depth) {
  const int top = code_of(frame_)->co_nlocalsplus + static_cast<int>(depth);
#if PY_VERSION_HEX >= 0x030E0000
  frame_->stackpointer = frame_->localsplus + top;
#else
  frame_->stacktop = top;
#endif
}

void InterruptedFrame::jump(int offset) {
  instruction_of(frame_) = first_instruction_of(frame_) + offset;
}

bool InterruptedFrame::is_replaceable() const {
  if (frame_->owner != FRAME_OWNED_BY_THREAD || thread_->tracing != 1) return false;
  if (code_of(frame_)->co_flags & CO_OPTIMIZED) return true;
  return frame_->f_locals == frame_->f_globals && PyDict_CheckExact(frame_->f_globals) &&
         !is_in_its_globals(frame_);
}

void InterruptedFrame::withdraw() {
  RunningFrame slots = *RunningFrame::current();
  const size_t base = slots.stack_base(), top = base + stack_depth();
  const size_t first_free = base - static_cast<size_t>(code_of(frame_)->co_nfreevars);
  for (size_t slot = 0; slot < top; ++slot) {
    if (slot < first_free || slot >= base) slots.set(slot, {});
  }
  set_stack_depth(0);
  top_frame(thread_) = frame_->previous;
  ++recursion_remaining(thread_);
  event_ = std::exchange(current_event(thread_), -1);
  PyThreadState_LeaveTracing(thread_);
}

bool InterruptedFrame::end(Ref<> result, const Endings& endings) {
  PyThreadState_EnterTracing(thread_);
  current_event(thread_) = event_;
  --recursion_remaining(thread_);
  top_frame(thread_) = frame_;
  if (!result && endings.reraise < 0) {
    jump(-1);  // A frame that has not begun adds nothing to the traceback.
    return false;
  }
  if (result && endings.return_value < 0) {
    jump(return_of(result, endings.constants));
    return true;
  }
  RunningFrame slots = *RunningFrame::current();
  const size_t base = slots.stack_base(), below = result ? 0 : endings.reraise_operands;
  for (size_t slot = base; slot <= base + below; ++slot) {
#if PY_VERSION_HEX >= 0x030E0000
    frame_->localsplus[slot] = PyStackRef_TagInt(0);
#else
    frame_->localsplus[slot] = PyLong_FromLong(0);
#endif
  }
  jump(result ? endings.return_value : endings.reraise);
  slots.set(base + below, result ? std::move(result) : take_exception());
  set_stack_depth(below + 1);
  return true;
}

}  // namespace guardjit
