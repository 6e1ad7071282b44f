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
  Ref<> changes;                         // The last list that passed,
  std::vector<const Step*> passed_over;  // and the steps that it affects.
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
  PartialRecheck(const GuardProgram& program, std::span<PyObject* const> forwarded)
      : program_(program), forwarded_(forwarded) {}

  // Finds the steps to pass over as it goes.
  Verdict explore(Registers& registers, std::span<PyObject* const> changes,
                  std::vector<const Step*>& passed_over) {
    changes_ = changes;
    is_unknown_.resize(program_.register_counts().objects + program_.register_counts().integers);
    for (const Step& step : program_.steps()) {
      if (can_run(step, registers)) {
        if (Verdict found = run(&step, &step + 1, registers); found != Verdict::kPass) return found;
        continue;
      }
      passed_over.push_back(&step);
      const Bank bank = step.absent ? Bank::kNone : info(step.op).result;
      if (!pass_over(step, registers) && bank != Bank::kNone) is_unknown(bank, step.result) = true;
    }
    return compare_forwarded(registers);
  }

  // The owners of the changes are forwarded, so the same steps are affected for as long as this
  // passes.
  Verdict repeat(Registers& registers, std::span<const Step* const> passed_over) const {
    const Step *next = program_.steps().data(), *end = next + program_.steps().size();
    for (const Step* step : passed_over) {
      if (Verdict found = run(next, step, registers); found != Verdict::kPass) return found;
      pass_over(*step, registers);
      next = step + 1;
    }
    const Verdict found = run(next, end, registers);
    return found == Verdict::kPass ? compare_forwarded(registers) : found;
  }

 private:
  static Verdict run(const Step* first, const Step* end, Registers& registers) {
    const Step* stopped;
    return run_steps({first, end}, registers, stopped);
  }

  Verdict compare_forwarded(const Registers& registers) const {
    for (size_t i = 0; i < forwarded_.size(); ++i) {
      const int64_t index = program_.forwards()[i];
      if (index >= 0 && registers.objects[index] != forwarded_[i]) return Verdict::kFail;
    }
    return Verdict::kPass;
  }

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

  // Whether what the step gave on entry is still known, as it is if it was forwarded.
  bool pass_over(const Step& step, Registers& registers) const {
    if (step.absent || info(step.op).result != Bank::kObject) return false;
    const std::span<const int64_t> forwards = program_.forwards();
    const size_t place = std::ranges::find(forwards, int64_t{step.result}) - forwards.begin();
    registers.objects.push(retain(place < forwards.size() ? forwarded_[place] : Py_None));
    return place < forwards.size();
  }

  const GuardProgram& program_;
  std::span<PyObject* const> forwarded_, changes_;
  std::vector<char> is_unknown_;  // For each object register, and then each integer register.
};

PyObject* call(PyObject* self, PyObject* arguments, PyObject*) {
  PyObject* changes = PyTuple_GET_SIZE(arguments) == 1 ? PyTuple_GET_ITEM(arguments, 0) : nullptr;
  const auto* recheck = reinterpret_cast<Recheck*>(self);
  if (recheck->thread != &thread_context) return PyBool_FromLong(false);
  const Unhooked unhooked;
  const Verdict verdict = recheck->loan->recheck(changes);
  return verdict == Verdict::kError ? nullptr : PyBool_FromLong(verdict == Verdict::kPass);
}

}  // namespace

const Caller* caller_of(Borrowed<> callable) {
  if (!Py_IS_TYPE(callable.get(), NativeType<Recheck>::get())) return nullptr;
  const auto* recheck = reinterpret_cast<Recheck*>(callable.get());
  return recheck->thread == &thread_context ? &recheck->loan->caller() : nullptr;
}

bool define_recheck_type() {
  return NativeType<Recheck>::define("guardjit._cache.Recheck", 0,
                                     {{Py_tp_call, reinterpret_cast<void*>(call)}});
}

Verdict RecheckLoan::recheck(Borrowed<> own_changes) const {
  const GuardProgram& program = *entry_.program();
  PyObject* listed = own_changes;
  if (!listed || !PyList_CheckExact(listed) || PyList_GET_SIZE(listed) == 0) {
    return program.recheck(inputs_, forwarded_);
  }
  auto& last = *reinterpret_cast<Recheck*>(callable_.get());
  PartialRecheck partial(program, forwarded_);
  return with_registers(program.register_counts(), inputs_, [&](Registers& registers) {
    if (last.changes.get() == listed) return partial.repeat(registers, last.passed_over);
    last.passed_over.clear();
    const std::span changes(PySequence_Fast_ITEMS(listed), PyList_GET_SIZE(listed));
    const Verdict verdict = partial.explore(registers, changes, last.passed_over);
    last.changes = retain(verdict == Verdict::kPass ? listed : nullptr);
    return verdict;
  });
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
  auto* recheck = reinterpret_cast<Recheck*>(callable_.get());
  recheck->thread.store(nullptr, std::memory_order_relaxed);
  recheck->changes.reset();
  entry_.spare_recheck.exchange(std::move(callable_));
}

}  // namespace guardjit
