#include "cpython/internal.h"
// The internal headers come first.
#include <internal/pycore_frame.h>

#include "cpython/running_frame.h"

namespace guardjit {
namespace {

PyFunctionObject* as_function(Borrowed<> function) {
  return reinterpret_cast<PyFunctionObject*>(function.get());
}

void replace(PyObject*& field, Ref<> value) { steal(std::exchange(field, value.release())); }

// The layout of range_iterator, which no header of 3.11 shows.
struct RangeIteratorLayout {
  PyObject_HEAD
#if PY_VERSION_HEX < 0x030C0000
      long done;
#else
      static constexpr long done = 0;
#endif
  long start, step, length;
};

constexpr int kHeadroom = 200;

}  // namespace

std::optional<RunningFrame> RunningFrame::current() {
  _PyInterpreterFrame* frame = top_frame(PyThreadState_Get());
  if (frame == nullptr) return {};
  if (frame->owner != FRAME_OWNED_BY_THREAD && frame->owner != FRAME_OWNED_BY_GENERATOR) return {};
  return RunningFrame(frame);
}

std::optional<RunningFrame> RunningFrame::of(Borrowed<> frame_object) {
  _PyInterpreterFrame* frame = reinterpret_cast<PyFrameObject*>(frame_object.get())->f_frame;
  if (frame->owner != FRAME_OWNED_BY_THREAD) return {};
  return RunningFrame(frame);
}

Borrowed<> RunningFrame::function() const { return function_of(frame_); }

size_t RunningFrame::stack_base() const {
  return static_cast<size_t>(code_of(frame_)->co_nlocalsplus);
}

Borrowed<> RunningFrame::get(size_t slot) const {
  const auto* slots = frame_->localsplus;
#if PY_VERSION_HEX >= 0x030E0000
  if (PyStackRef_IsNull(slots[slot]) || PyStackRef_IsTaggedInt(slots[slot])) return {};
  return PyStackRef_AsPyObjectBorrow(slots[slot]);
#else
  return slots[slot];
#endif
}

std::optional<Py_ssize_t> RunningFrame::loop_index([[maybe_unused]] size_t slot) const {
#if PY_VERSION_HEX >= 0x030F0000
  const _PyStackRef* slots = frame_->localsplus;
  if (PyStackRef_IsTaggedInt(slots[slot])) return PyStackRef_UntagInt(slots[slot]);
#endif
  return {};
}

void RunningFrame::set(size_t slot, Ref<> value) {
  auto* slots = frame_->localsplus;
#if PY_VERSION_HEX >= 0x030E0000
  PyObject* object = value.release();
  const _PyStackRef fresh = object ? PyStackRef_FromPyObjectSteal(object) : PyStackRef_NULL;
  _PyStackRef old = std::exchange(slots[slot], fresh);
  if (!PyStackRef_IsNull(old) && !PyStackRef_IsTaggedInt(old)) PyStackRef_CLOSE(old);
#else
  replace(slots[slot], std::move(value));
#endif
}

bool RunningFrame::has_object() const { return frame_->frame_obj != nullptr; }

bool RunningFrame::is_observed() const {
  PyFrameObject* object = frame_->frame_obj;
  // The variables of a module outlast any frame.
  if (frame_->f_locals == frame_->f_globals) return object && object->f_trace != nullptr;
  if (frame_->f_locals != nullptr) return true;
  if (object == nullptr) return false;
#if PY_VERSION_HEX >= 0x030D0000
  if (object->f_extra_locals != nullptr) return true;
#endif
  return Py_REFCNT(reinterpret_cast<PyObject*>(object)) > 1 || object->f_trace != nullptr;
}

Ref<> function_like(Borrowed<> model, Borrowed<> code) {
  const PyFunctionObject* from = as_function(model);
  Ref<> made = steal(PyFunction_New(code, from->func_globals));
  if (!made) return {};
  PyFunctionObject* to = as_function(made);
  replace(to->func_closure, retain(from->func_closure));
  if (to->func_builtins != from->func_builtins) {
    replace(to->func_builtins, retain(from->func_builtins));
  }
  return made;
}

Borrowed<> cargo_of(Borrowed<> function) {
  return PyFunction_Check(function.get()) ? as_function(function)->func_doc : nullptr;
}

void set_cargo(Borrowed<> function, Ref<> cargo) {
  replace(as_function(function)->func_doc, std::move(cargo));
}

std::optional<RangeState> range_state(Borrowed<> iterator) {
  if (!Py_IS_TYPE(iterator.get(), &PyRangeIter_Type)) return {};
  const auto& range = *reinterpret_cast<RangeIteratorLayout*>(iterator.get());
  const __int128 next = range.start + static_cast<__int128>(range.done) * range.step;
  const __int128 stop = range.start + static_cast<__int128>(range.length) * range.step;
  if (next != static_cast<int64_t>(next) || stop != static_cast<int64_t>(stop)) return {};
  return RangeState{static_cast<int64_t>(next), static_cast<int64_t>(stop), range.step};
}

Ref<> take_exception() {
#if PY_VERSION_HEX >= 0x030C0000
  return steal(PyErr_GetRaisedException());
#else
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return steal(value);
#endif
}

void raise_again(Ref<> exception) {
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(exception.get())), exception.get());
}

RecursionHeadroom::RecursionHeadroom() { recursion_remaining(PyThreadState_Get()) += kHeadroom; }
RecursionHeadroom::~RecursionHeadroom() { recursion_remaining(PyThreadState_Get()) -= kHeadroom; }

}  // namespace guardjit
