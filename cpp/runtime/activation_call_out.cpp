// The executor's half of a call-out. resume/call_out.cpp has the other.
#include "runtime/activation.h"

namespace guardjit::runtime {
namespace {

// The items of the tuple that capture/deopt/call_outs.py builds.
enum Part { kCapsule, kRecheck, kFrames, kArrays, kHasCopies };

}  // namespace

Word Activation::hash_layouts(std::span<PyObject* const> objects) {
  std::uint64_t hash = 0;
  for (PyObject* object : objects) hash = hash * 31 + layout_hash(object);
  return static_cast<Word>(hash);
}

bool Activation::can_go_on() {
  // The guards on NumPy's error state are passed over once the plan has changed it itself.
  const bool is_valid =
      !has_changed_errstate_ && hash_layouts(shown_arrays_) == shown_layouts_ && assumptions_hold();
  if (thrown_) {
    const Ref<> error = std::move(thrown_);
    PyErr_SetObject(PyExceptionInstance_Class(error.get()), error.get());
  }
  return is_valid;
}

PyObject* Activation::call_out(const SpillSite& site, const Word* spill, bool is_watched) {
  // Warnings of earlier work come before whatever Python is about to do.
  if (!revalidate() || !settle_flags() || !revalidate()) return nullptr;
  expose();
  const Ref<> parts = follow(site, spill);
  if (!parts) return PyErr_Clear(), nullptr;
  const auto part = [&parts](Part which) { return PyTuple_GET_ITEM(parts.get(), which); };
  shown_arrays_ = std::span(PySequence_Fast_ITEMS(part(kArrays)), Py_SIZE(part(kArrays)));
  shown_layouts_ = hash_layouts(shown_arrays_);

  auto* run =
      reinterpret_cast<CallOutFunction*>(PyCapsule_GetPointer(part(kCapsule), kCallOutCapsule));
  Ref<> value;
  call_out_end_ =
      run(*this, {part(kRecheck), part(kFrames), part(kHasCopies) == Py_True, is_watched}, value);
  discard_flags();
  if (call_out_end_ == CallOutEnd::kReturned) {
    is_exposed_ = false;
    return value.release();
  }
  if (call_out_end_ == CallOutEnd::kFinished) outcome_ = std::move(value);
  return nullptr;
}

// Python has gone on from a call-out, so the exit that the plan took is out of date.
PyObject* Activation::leave_after_call_out(const SpillSite& site, const Word* spill) {
  release_all(spill, site.owned);
  return outcome_.release();
}

}  // namespace guardjit::runtime
