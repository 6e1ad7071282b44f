#include "resume/call_out.h"

#include <algorithm>

#include "cache/hit_path.h"
#include "cache/hook_entry.h"
#include "cache/recheck.h"
#include "resume/clock.h"
#include "resume/constructor.h"
#include "resume/handover.h"

namespace guardjit {
namespace {

// A call-out costs some hundreds of nanoseconds, which is little only if they are this far apart.
constexpr std::int64_t kLeastSpacing = 3000, kBatch = 64;

// A constant of a continuation. In the innermost frame it follows the instructions of the call-out,
// and in any other it follows the inlined frame.
struct ReturnPoint : NativeObject {
  enum Kind { kOuter, kStatement, kValue };

  Kind kind = kOuter;
  size_t depth = 0;  // Of the real stack.
};

Ref<ReturnPoint> construct_return_point(Arguments arguments) {
  const bool fits = arguments.size() == 2;
  const long kind = fits ? PyLong_AsLong(arguments[0]) : -1;
  const long depth = fits ? PyLong_AsLong(arguments[1]) : -1;
  if (kind < 0 || kind > ReturnPoint::kValue || depth < (kind == ReturnPoint::kValue)) {
    return refuse<ReturnPoint>("ReturnPoint(kind, depth)");
  }
  Ref<ReturnPoint> made = NativeType<ReturnPoint>::make();
  if (!made) return {};
  made->kind = static_cast<ReturnPoint::Kind>(kind);
  made->depth = static_cast<size_t>(depth);
  return made;
}

// Only through its frame object can a callee reach the locals of a frame.
bool is_untouched(const CallOut::Frame& frame, bool has_copies) {
  if (frame.running.is_observed()) return false;
  if (!frame.running.has_object()) return true;
  return !has_copies && frame.map->has_locals(frame.running, frame.values);
}

bool can_return(const CallOut& call, const Caller& caller) {
  const auto untouched = [&](const auto& frame) {
    return is_untouched(frame, call.request.has_copies);
  };
  const Borrowed<> function = call.frames.back().running.function();
  auto* code = reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(function.get()));
  return std::ranges::all_of(call.frames, untouched) &&
         !must_run_plain(thread_context, *caller.client.get(), code) && call.plan.can_go_on();
}

// `~back`: None if the continuation is to go on.
PyObject* reach(PyObject* self) {
  const ReturnPoint& back = *reinterpret_cast<ReturnPoint*>(self);
  std::optional<RunningFrame> frame = RunningFrame::current();
  const Resume* resume = resume_of(frame);
  CallOut* call = resume ? resume->call_out : nullptr;
  if (!call) return retain(Py_None).release();
  const size_t base = frame->stack_base(), top = base + back.depth;
  if (back.kind != ReturnPoint::kOuter && can_return(*call, *resume->caller)) {
    call->result = retain(back.kind == ReturnPoint::kValue ? frame->get(top - 1).get() : Py_None);
  }
  if (!call->result) {
    call->frames.clear();
    return PyErr_Occurred() ? nullptr : retain(Py_None).release();
  }
  for (size_t slot = base; slot < top; ++slot) {  // So that each can be popped.
    if (!frame->get(slot)) frame->set(slot, retain(Py_None));
  }
  return retain(self).release();
}

bool is_too_dense(WaitingPlan& plan) {
  if (plan.watched_count++ % kBatch != 0) return false;
  const std::int64_t now = tiering_clock.now(), before = std::exchange(plan.batch_began, now);
  return plan.watched_count > 1 && now - before < kBatch * kLeastSpacing;
}

CallOutEnd call_out(WaitingPlan& plan, const CallOutRequest& request, Ref<>& value) {
  if (request.is_watched && is_too_dense(plan)) return CallOutEnd::kTooDense;
  const Caller* caller = caller_of(request.recheck);
  if (!caller) {  // The plan was not run by the cache, so this is a break like any other.
    value = retain(request.frames.get());
    return CallOutEnd::kFinished;
  }
  CallOut call{plan, request};
  auto& outermost = *reinterpret_cast<Resume*>(request.frames.get());
  for (Resume* resume = &outermost; resume; resume = resume->inner.get()) resume->call_out = &call;
  const NestedScope nested(this_thread_context(), *caller->client.get());
  value = run_until_osr_entry(*caller, outermost);
  outermost.call_out = nullptr;
  if (!value) {
    // A plain error from a plan is one that its frame has yet to see, and would be raised there.
    outermost.thrown = take_exception();
    outermost.has_unwound = true;
    value = retain(request.frames.get());
    return CallOutEnd::kFinished;
  }
  if (!call.result) return CallOutEnd::kFinished;
  value = std::move(call.result);
  return CallOutEnd::kReturned;
}

}  // namespace

bool add_call_outs(Borrowed<> module) {
  const Ref<> capsule =
      steal(PyCapsule_New(reinterpret_cast<void*>(call_out), kCallOutCapsule, nullptr));
  return capsule && PyModule_AddObjectRef(module, "CALL_OUT", capsule.get()) == 0 &&
         NativeType<ReturnPoint>::define("guardjit._cache.ReturnPoint", Py_TPFLAGS_IMMUTABLETYPE,
                                         {{Py_nb_invert, slot(reach)}}) &&
         add_constructible<ReturnPoint, construct_return_point>(module);
}

}  // namespace guardjit
