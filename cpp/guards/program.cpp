#include "guards/program.h"

#include "cpython/layouts/objects.h"
#include "guards/arrays.h"
#include "guards/tensors.h"

namespace guardjit {
namespace {

bool is_filled(Bank bank, uint32_t index, RegisterCounts filled) {
  if (bank == Bank::kNone) return index == 0;
  return index < (bank == Bank::kObject ? filled.objects : filled.integers);
}

bool lists_filled_registers(PyObject* listed, RegisterCounts filled) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(listed); ++i) {
    PyObject* item = PyTuple_GET_ITEM(listed, i);
    int64_t index;
    if (!PyLong_CheckExact(item) || !read_small_int(item, index)) return false;
    if (static_cast<size_t>(index) >= filled.objects) return false;
  }
  return true;
}

bool is_safe(const Step& step, RegisterCounts filled) {
  const OpInfo& op = info(step.op);
  return is_filled(op.first, step.first, filled) && is_filled(op.second, step.second, filled) &&
         (!step.absent || op.result == Bank::kObject) && has_fitting_constant(step) &&
         ((step.op != Op::kDistinct && step.op != Op::kTuple) ||
          lists_filled_registers(step.constant, filled));
}

Ref<> operand(Bank bank, uint32_t index, const Registers& registers) {
  if (bank == Bank::kInteger) return steal(PyLong_FromLongLong(registers.integers[index]));
  return retain(bank == Bank::kObject ? registers.objects[index] : Py_None);
}

}  // namespace

bool has_fitting_constant(const Step& step) {
  PyObject* constant = step.constant;
  switch (step.op) {
    case Op::kAttribute:
    case Op::kOwnAttribute:
    case Op::kTypeAttribute:
    case Op::kGlobal:
    case Op::kSize:
    case Op::kStride:
      return PyUnicode_CheckExact(constant);
    case Op::kReferent:
    case Op::kIsReferent:
    case Op::kTypeIsReferent:
      return PyWeakref_CheckRefExact(constant);
    case Op::kKeys:
    case Op::kDistinct:
    case Op::kTuple:
      return PyTuple_CheckExact(constant);
    case Op::kEnvironment:
      return PyBytes_CheckExact(constant);
    case Op::kTensor:
      return PyBytes_CheckExact(constant) && PyBytes_GET_SIZE(constant) == sizeof(TensorForm);
    case Op::kArray:
      return PyObject_TypeCheck(constant, dtype_type);
    default:
      return true;
  }
}

Ref<GuardProgram> GuardProgram::make(size_t argument_count, std::vector<Step> steps,
                                     Ref<> constants, std::vector<int64_t> forwards) {
  RegisterCounts filled{1 + argument_count, 0};
  for (Step& step : steps) {
    if (!is_safe(step, filled)) {
      PyErr_Format(PyExc_ValueError, "malformed guard step %s", info(step.op).name.data());
      return {};
    }
    hash_expected(step);
    const Bank bank = step.absent ? Bank::kNone : info(step.op).result;
    if (bank == Bank::kObject) step.result = static_cast<uint32_t>(filled.objects++);
    if (bank == Bank::kInteger) step.result = static_cast<uint32_t>(filled.integers++);
  }
  for (int64_t index : forwards) {
    if (index != kRecheck && static_cast<size_t>(index) >= filled.objects) {
      PyErr_SetString(PyExc_ValueError, "a forwarded register is never filled");
      return {};
    }
  }
  Ref<GuardProgram> program = NativeType<GuardProgram>::make();
  if (!program) return {};
  program->argument_count_ = argument_count;
  program->steps_ = std::move(steps);
  program->forwards_ = std::move(forwards);
  program->counts_ = filled;
  program->constants_ = std::move(constants);
  return program;
}

Verdict GuardProgram::recheck(const Inputs& inputs, std::span<PyObject* const> forwarded) const {
  return with_registers(counts_, inputs, [&](Registers& registers) {
    const Step* stopped;
    const Verdict verdict = run_steps(steps_, registers, stopped);
    for (size_t i = 0; verdict == Verdict::kPass && i < forwards_.size(); ++i) {
      if (forwards_[i] == kRecheck) continue;
      if (registers.objects[static_cast<size_t>(forwards_[i])] != forwarded[i]) {
        return Verdict::kFail;
      }
    }
    return verdict;
  });
}

Ref<> GuardProgram::first_failure(const Inputs& inputs) const {
  Ref<> answer;
  with_registers(counts_, inputs, [&](Registers& registers) {
    const Step* stopped = nullptr;
    const Verdict verdict = run_steps(steps_, registers, stopped);
    if (verdict == Verdict::kPass) answer = retain(Py_None);
    if (verdict != Verdict::kFail) return verdict;
    Ref<> first = operand(info(stopped->op).first, stopped->first, registers);
    Ref<> second = operand(info(stopped->op).second, stopped->second, registers);
    if (first && second) {
      answer = steal(Py_BuildValue("n(OO)", stopped - steps_.data(), first.get(), second.get()));
    }
    return verdict;
  });
  return answer;
}

}  // namespace guardjit
