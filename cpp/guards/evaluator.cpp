#include "guards/evaluator.h"

#include "cpython/interrupts.h"
#include "cpython/layouts/objects.h"
#include "cpython/running_frame.h"
#include "guards/arrays.h"
#include "guards/environment.h"
#include "guards/integers.h"
#include "guards/keys.h"
#include "guards/names.h"
#include "guards/patterns.h"
#include "guards/reads.h"
#include "guards/tensors.h"

namespace guardjit {
namespace {

[[gnu::always_inline]] inline bool keep(const Step& step, Ref<> value, Registers& registers) {
  if (step.absent) [[unlikely]] {
    if (value || !error_means_absent(step)) return false;
    PyErr_Clear();
    return true;
  }
  if (!value) return false;
  registers.objects.push(std::move(value));
  return true;
}

bool keep(const Step& step, std::optional<int64_t> value, Registers& registers) {
  if (value) registers.integers[step.result] = *value;
  return value.has_value();
}

PyObject* type_of(PyObject* object) { return reinterpret_cast<PyObject*>(Py_TYPE(object)); }

bool array_matches(const Step& step, PyObject* object) {
  auto has_form_and_dtype = [&](PyArrayObject* array) {
    return array_form(array) == step.number && same_dtype(PyArray_DESCR(array), step.constant);
  };
  if (PyArrayObject* exact = as_exact_array(object)) [[likely]] {
    return has_form_and_dtype(exact);
  }
  PyArrayObject* derived = as_array(object);
  return derived && has_form_and_dtype(derived);
}

bool keys_match(PyObject* dict, PyObject* patterns) {
  return PyDict_Check(dict) &&
         all_keys(dict, PyTuple_GET_SIZE(patterns), [&](Py_ssize_t position, const Ref<>& key) {
           return matches(key, PyTuple_GET_ITEM(patterns, position));
         });
}

// `listed` is a tuple of register numbers.
PyObject* listed_object(PyObject* listed, Py_ssize_t position, const RefStack& objects) {
  int64_t index = 0;
  read_small_int(PyTuple_GET_ITEM(listed, position), index);
  return objects[static_cast<size_t>(index)];
}

[[gnu::noinline]] Ref<> tuple_of_listed(PyObject* listed, const RefStack& objects) {
  Ref<> tuple = steal(PyTuple_New(PyTuple_GET_SIZE(listed)));
  for (Py_ssize_t i = 0; tuple && i < PyTuple_GET_SIZE(listed); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, retain(listed_object(listed, i, objects)).release());
  }
  return tuple;
}

[[gnu::noinline]] bool all_distinct(PyObject* listed, const RefStack& objects) {
  constexpr Py_ssize_t kBatch = 256;
  const Py_ssize_t count = PyTuple_GET_SIZE(listed);
  auto object_at = [&](Py_ssize_t position) { return listed_object(listed, position, objects); };
  // Each batch is sorted, and searched for everything after it.
  PyObject* batch[kBatch];
  for (Py_ssize_t start = 0; start < count; start += kBatch) {
    const Py_ssize_t size = std::min(kBatch, count - start);
    for (Py_ssize_t i = 0; i < size; ++i) batch[i] = object_at(start + i);
    std::sort(batch, batch + size, std::less<>());
    if (std::adjacent_find(batch, batch + size) != batch + size) return false;
    for (Py_ssize_t later = start + size; later < count; ++later) {
      if (std::binary_search(batch, batch + size, object_at(later), std::less<>())) return false;
    }
  }
  return true;
}

[[gnu::always_inline]] inline bool passes(const Step& step, Registers& registers) {
  auto object = [&] { return registers.objects[step.first]; };
  auto left = [&] { return registers.integers[step.first]; };
  auto right = [&] { return registers.integers[step.second]; };
  switch (step.op) {
    case Op::kAttribute:
      return keep(step, read_attribute(step, object()), registers);
    case Op::kOwnAttribute:
      return keep(step, read_own_attribute(step, object()), registers);
    case Op::kTypeAttribute:
      if (!PyType_Check(object())) return step.absent;
      return keep(step, read_type_attribute(step, reinterpret_cast<PyTypeObject*>(object())),
                  registers);
    case Op::kGlobal:
      return keep(step, read_global(step, object()), registers);
    case Op::kTuple:
      return keep(step, tuple_of_listed(step.constant, registers.objects), registers);
    case Op::kBox:
      return keep(step, steal(PyLong_FromLongLong(left())), registers);
    case Op::kLiteral:
      return keep(step, step.number, registers);
    case Op::kInteger:
    case Op::kLength:
    case Op::kStoredLength:
    case Op::kSize:
    case Op::kStride:
    case Op::kAddress:
      return keep(step, read_integer(step, object(), registers.export_cache(step)), registers);
    case Op::kAdd:
      return keep(step, checked_add(left(), right()), registers);
    case Op::kSubtract:
      return keep(step, checked_subtract(left(), right()), registers);
    case Op::kMultiply:
      return keep(step, checked_multiply(left(), right()), registers);
    case Op::kFloorDivide:
      return keep(step, floor_divide(left(), right()), registers);
    case Op::kModulo:
      return keep(step, floor_modulo(left(), right()), registers);
    case Op::kMinimum:
      return keep(step, std::min(left(), right()), registers);
    case Op::kMaximum:
      return keep(step, std::max(left(), right()), registers);
    case Op::kAnd:
      return keep(step, left() & right(), registers);
    case Op::kOr:
      return keep(step, left() | right(), registers);
    case Op::kShiftLeft:
      return keep(step, shift_left(left(), right()), registers);
    case Op::kShiftRight:
      return keep(step, shift_right(left(), right()), registers);
    case Op::kBitLength:
      return keep(step, bit_length(left()), registers);
    case Op::kIs:
      return object() == step.constant;
    case Op::kIsReferent:
      return refers_to(step.constant, object());
    case Op::kTypeIs:
      return type_of(object()) == step.constant;
    case Op::kTypeIsReferent:
      return refers_to(step.constant, type_of(object()));
    case Op::kValue:
      return matches(object(), step.constant);
    case Op::kKeys:
      return keys_match(object(), step.constant);
    case Op::kEqual:
      return keys_are_equal(object(), step.constant);
    case Op::kArray:
      return array_matches(step, object());
    case Op::kTensor:
      return tensor_form(step, object(), registers.export_cache(step)) == expected_form(step);
    case Op::kWriteable:
      return read_writeable(step, object()) == (step.number != 0);
    case Op::kSame:
      return (object() == registers.objects[step.second]) == (step.number != 0);
    case Op::kDistinct:
      return all_distinct(step.constant, registers.objects);
    case Op::kEnvironment:
      return environment_matches(step);
    case Op::kNumberIs:
      return left() == step.number;
    case Op::kNumbersEqual:
      return left() == right();
    case Op::kNumbersDiffer:
      return left() != right();
    case Op::kLess:
      return left() < right();
    case Op::kLessEqual:
      return left() <= right();
    default:  // An operand that a read does not have is register 0.
      return keep(step, read_object(step, object(), registers.objects[step.second]), registers);
  }
}

std::optional<size_t> python_hash(PyObject* object) {
  const Py_hash_t hash = PyObject_Hash(object);
  return hash == -1 ? std::nullopt : std::optional(static_cast<size_t>(hash));
}

// A lambda that closes over nothing is made anew by each compile, and is the same each time.
PyFunctionObject* as_stateless_function(PyObject* object) {
  if (!PyFunction_Check(object)) return nullptr;
  auto* function = reinterpret_cast<PyFunctionObject*>(object);
  const bool state = function->func_closure || function->func_defaults || function->func_kwdefaults;
  return state ? nullptr : function;
}

bool same_function(PyObject* left, PyObject* right) {
  PyFunctionObject *first = as_stateless_function(left), *second = as_stateless_function(right);
  return first && second && first->func_code == second->func_code &&
         first->func_globals == second->func_globals;
}

// Whether the error of a step came from a signal handler or another thread, and so must reach the
// caller. A pure function that raised of its own accord raises again.
bool was_interrupted(const Step& step, const Registers& registers) {
  if (step.op != Op::kApply || step.number == 0 || !PyErr_Occurred()) return false;
  Ref<> exception = take_exception();
  const bool succeeds = bool(read_object(step, registers.objects[step.first], {}));
  if (!succeeds && !PyErr_ExceptionMatches(PyExc_Exception)) return true;
  PyErr_Clear();
  raise_again(std::move(exception));
  return succeeds;
}

}  // namespace

Verdict run_steps(std::span<const Step> steps, Registers& registers, const Step*& stopped) {
  for (const Step& step : steps) {
    if (!passes(step, registers)) {
      stopped = &step;
      return was_interrupted(step, registers) ? Verdict::kError : verdict_of_failure();
    }
  }
  return Verdict::kPass;
}

Verdict verdict_of_failure() {
  if (!PyErr_Occurred()) return Verdict::kFail;
  if (!PyErr_ExceptionMatches(PyExc_Exception)) return Verdict::kError;
  Ref<> exception = take_exception();
  if (!came_from_signal_handler(exception)) return Verdict::kFail;
  raise_again(std::move(exception));
  return Verdict::kError;
}

void hash_expected(Step& step) {
  PyObject* constant = step.constant;
  std::optional<size_t> hash;
  switch (step.op) {
    case Op::kIs:
    case Op::kTypeIs:
      hash = address_hash(constant);
      break;
    case Op::kIsReferent:
    case Op::kTypeIsReferent:
    case Op::kValue:
      hash = pattern_hash(constant);
      break;
    case Op::kEqual:
      if (!(hash = python_hash(constant))) PyErr_Clear();
      break;
    case Op::kArray:
      hash = combine_hashes(dtype_hash(reinterpret_cast<PyArray_Descr*>(constant)),
                            static_cast<size_t>(step.number));
      break;
    case Op::kTensor:
      hash = expected_form(step).hash();
      break;
    case Op::kNumberIs:
      hash = static_cast<size_t>(step.number);
      break;
    case Op::kApply:
    case Op::kApplyToAll: {
      PyFunctionObject* function = as_stateless_function(constant);
      step.hash = address_hash(function ? function->func_code : constant);
      return;
    }
    default:
      step.hash = pattern_hash(constant);
      return;
  }
  step.keyed = hash.has_value();
  step.hash = hash.value_or(0);
}

std::optional<size_t> hash_of_found(const Step& step, const Registers& registers) {
  if (step.op == Op::kNumberIs) return static_cast<size_t>(registers.integers[step.first]);
  PyObject* object = registers.objects[step.first];
  switch (step.op) {
    case Op::kIs:
    case Op::kIsReferent:
      return address_hash(object);
    case Op::kTypeIs:
    case Op::kTypeIsReferent:
      return address_hash(Py_TYPE(object));
    case Op::kValue:
      return value_hash(object);
    case Op::kArray: {
      PyArrayObject* array = as_array(object);
      if (array == nullptr) return 0;
      return combine_hashes(dtype_hash(PyArray_DESCR(array)),
                            static_cast<size_t>(array_form(array)));
    }
    case Op::kTensor: {
      const std::optional<TensorForm> form =
          tensor_form(step, object, registers.export_cache(step));
      return form ? std::optional(form->hash()) : std::nullopt;
    }
    default:
      return python_hash(object);
  }
}

bool same_step(const Step& left, const Step& right) {
  if (left.op != right.op || left.absent != right.absent || left.first != right.first ||
      left.second != right.second || left.number != right.number || left.hash != right.hash) {
    return false;
  }
  if (left.constant.get() == right.constant.get()) return true;
  if (left.op == Op::kIs || left.op == Op::kConstant) return false;
  if (left.op == Op::kApply || left.op == Op::kApplyToAll) {
    return same_function(left.constant, right.constant);
  }
  return same_pattern(left.constant, right.constant);
}

}  // namespace guardjit
