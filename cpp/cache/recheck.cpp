#include "cache/recheck.h"

#include "cache/thread_context.h"

namespace guardjit {
namespace {

// The loan is on the stack of one thread, and only that thread may look at it.
struct Recheck : NativeObject {
  std::atomic<const ThreadContext*> thread{nullptr};
  const RecheckLoan* loan = nullptr;
};

PyObject* call(PyObject* self, PyObject*, PyObject*) {
  const auto* recheck = reinterpret_cast<Recheck*>(self);
  if (recheck->thread != &thread_context) return PyBool_FromLong(false);
  const Unhooked unhooked;
  const Verdict verdict = recheck->loan->recheck();
  return verdict == Verdict::kError ? nullptr : PyBool_FromLong(verdict == Verdict::kPass);
}

}  // namespace

bool define_recheck_type() {
  return NativeType<Recheck>::define("guardjit._cache.Recheck", 0,
                                     {{Py_tp_call, reinterpret_cast<void*>(call)}});
}

Ref<> RecheckLoan::begin() {
  callable_ = entry_.spare_recheck.exchange({});
  // One that somebody kept must go on answering False.
  if (!callable_ || Py_REFCNT(callable_.get()) != 1) {
    callable_ = retain(NativeType<Recheck>::make().object());
    if (!callable_) return {};
  }
  auto* recheck = reinterpret_cast<Recheck*>(callable_.get());
  recheck->loan = this;
  recheck->thread.store(&thread_context, std::memory_order_relaxed);
  return callable_;
}

void RecheckLoan::end() {
  reinterpret_cast<Recheck*>(callable_.get())->thread.store(nullptr, std::memory_order_relaxed);
  entry_.spare_recheck.exchange(std::move(callable_));
}

}  // namespace guardjit
