#include "cache/recheck.h"

#include <algorithm>
#include <vector>

#include "cache/thread_context.h"

namespace guardjit {
namespace {

// The loan is on the stack of one thread, and only that thread may look at it.
struct Recheck : NativeObject {
  std::atomic<const ThreadContext*> thread{nullptr};
  const RecheckLoan* loan = nullptr;
};

bool is_same_key(PyObject* left, PyObject* right) {
  if (left == right) return true;
  const int equal = PyObject_RichCompareBool(left, right, Py_EQ);
  if (equal < 0) PyErr_Clear();
  return equal > 0;
}

// Whether a step reads what a store to `owner` under `key` has changed. A store that is missed
// here only makes the guards fail.
bool reads_place(const Step& step, PyObject* operand, PyObject* owner, PyObject* key) {
  switch (step.op) {
    case Op::kApply:
      return owner == Py_None;
    case Op::kContents:
    case Op::kStoredLength:
    case Op::kKeys:
      return operand == owner;
    case Op::kStoredItem:
      if (operand != owner) return false;
      // An index from the end, or past it, means another item once the list has grown.
      if (PyList_Check(owner) && (step.absent || PyLong_AsSsize_t(step.constant) < 0)) return true;
      return is_same_key(step.constant, key);
    case Op::kStoredItemAt:
      return operand == owner;
    case Op::kAttribute:
    case Op::kOwnAttribute:
      return (operand == owner ||
              (PyModule_Check(operand) && PyModule_GetDict(operand) == owner)) &&
             is_same_key(step.constant, key);
    case Op::kTypeAttribute:
      return PyType_Check(owner) && PyType_Check(operand) && is_same_key(step.constant, key) &&
             PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(operand),
                              reinterpret_cast<PyTypeObject*>(owner));
    case Op::kGlobal:
      return PyFunction_Check(operand) && PyFunction_GET_GLOBALS(operand) == owner &&
             is_same_key(step.constant, key);
    default:
      return false;
  }
}

// Runs a guard program on the heap as it would be without some changes, as far as that is known.
class PartialRecheck {
 public:
  PartialRecheck(const GuardProgram& program, std::span<PyObject* const> forwarded,
                 std::span<PyObject* const> changes)
      : program_(program),
        forwarded_(forwarded),
        changes_(changes),
        is_unknown_(program.register_counts().objects + program.register_counts().integers) {}

  Verdict run(Registers& registers) {
    for (const Step& step : program_.steps()) {
      const Step* stopped;
      if (!can_run(step, registers)) {
        pass_over(step, registers);
      } else if (Verdict found = run_steps({&step, 1}, registers, stopped);
                 found != Verdict::kPass) {
        return found;
      }
    }
    for (size_t i = 0; i < forwarded_.size(); ++i) {
      const int64_t index = program_.forwards()[i];
      if (index >= 0 && registers.objects[index] != forwarded_[i]) return Verdict::kFail;
    }
    return Verdict::kPass;
  }

 private:
  char& is_unknown(Bank bank, uint32_t index) {
    return is_unknown_[bank == Bank::kInteger ? program_.register_counts().objects + index : index];
  }

  // An operand that a step does not have is register 0, which is always known.
  bool can_run(const Step& step, const Registers& registers) {
    const OpInfo& op = info(step.op);
    if (is_unknown(op.first, step.first) || is_unknown(op.second, step.second)) return false;
    if (step.op == Op::kDistinct) return std::ranges::count(is_unknown_, true) == 0;
    if (op.first != Bank::kObject || (op.result == Bank::kNone && step.op != Op::kKeys))
      return true;
    for (size_t i = 0; i + 1 < changes_.size(); i += 2) {
      if (reads_place(step, registers.objects[step.first], changes_[i], changes_[i + 1]))
        return false;
    }
    return true;
  }

  // What the step gave on entry is still known if it was forwarded.
  void pass_over(const Step& step, Registers& registers) {
    const Bank bank = step.absent ? Bank::kNone : info(step.op).result;
    if (bank == Bank::kInteger) is_unknown(bank, step.result) = true;
    if (bank != Bank::kObject) return;
    const std::span<const int64_t> forwards = program_.forwards();
    const size_t place = std::ranges::find(forwards, int64_t{step.result}) - forwards.begin();
    is_unknown(bank, step.result) = place == forwards.size();
    registers.objects.push(retain(place == forwards.size() ? Py_None : forwarded_[place]));
  }

  const GuardProgram& program_;
  std::span<PyObject* const> forwarded_, changes_;
  std::vector<char> is_unknown_;  // For each object register, and then each integer register.
};

PyObject* call(PyObject* self, PyObject* arguments, PyObject*) {
  std::span<PyObject* const> changes;
  if (PyTuple_GET_SIZE(arguments) == 1 && PyList_CheckExact(PyTuple_GET_ITEM(arguments, 0))) {
    PyObject* listed = PyTuple_GET_ITEM(arguments, 0);
    changes = {PySequence_Fast_ITEMS(listed), static_cast<size_t>(PyList_GET_SIZE(listed))};
  }
  const auto* recheck = reinterpret_cast<Recheck*>(self);
  if (recheck->thread != &thread_context) return PyBool_FromLong(false);
  const Unhooked unhooked;
  const Verdict verdict = recheck->loan->recheck(changes);
  return verdict == Verdict::kError ? nullptr : PyBool_FromLong(verdict == Verdict::kPass);
}

}  // namespace

bool define_recheck_type() {
  return NativeType<Recheck>::define("guardjit._cache.Recheck", 0,
                                     {{Py_tp_call, reinterpret_cast<void*>(call)}});
}

Verdict RecheckLoan::recheck(std::span<PyObject* const> own_changes) const {
  const GuardProgram& program = *entry_.program();
  if (own_changes.empty()) return program.recheck(inputs_, forwarded_);
  PartialRecheck partial(program, forwarded_, own_changes);
  return with_registers(program.register_counts(), inputs_,
                        [&](Registers& registers) { return partial.run(registers); });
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
