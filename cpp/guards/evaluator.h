// Runs the steps of a guard program.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>

#include "cpython/stack.h"
#include "guards/step.h"
#include "guards/tensors.h"
#include "ownership/ref_stack.h"

namespace guardjit {

// An Exception while reading is a failure. Only interrupts give kError.
enum class Verdict { kPass, kFail, kError };

// What guards start from. They find the function in register 0 and the arguments after it.
struct Inputs {
  Borrowed<> function;
  std::span<PyObject* const> arguments;
};

struct RegisterCounts {
  size_t objects = 0, integers = 0;
};

// Object registers own what was read, since a later step may run Python that drops it.
struct Registers {
  RefStack objects;
  int64_t* integers;
  mutable LastExport last_export{};

  LastExport* export_cache(const Step& step) const {
    return objects.is_borrowed(step.first) ? &last_export : nullptr;
  }
};

// Stops at the first step that does not pass, and leaves it in `stopped`.
Verdict run_steps(std::span<const Step> steps, Registers& registers, const Step*& stopped);

// Sets `keyed` and `hash` of a step whose other fields are final.
void hash_expected(Step& step);

// For a keyed step, the `hash` that it must have to pass; nothing if that cannot be told.
std::optional<size_t> hash_of_found(const Step& step, const Registers& registers);

// Whether either step can stand for the other.
bool same_step(const Step& left, const Step& right);

// Clears the error of a step that did not pass, unless it must reach the caller.
Verdict verdict_of_failure();

template <typename Use>
[[gnu::always_inline]] inline Verdict with_registers_at(void* storage, RegisterCounts counts,
                                                        const Inputs& inputs, Use& use) {
  auto* integers = static_cast<int64_t*>(storage);
  auto** objects = reinterpret_cast<PyObject**>(integers + counts.integers);
  objects[0] = inputs.function;
  copy_pointers(inputs.arguments, objects + 1);
  Registers registers{RefStack(objects, 1 + inputs.arguments.size()), integers};
  return use(registers);
}

template <typename Use>
[[gnu::noinline]] Verdict with_many_registers(RegisterCounts counts, const Inputs& inputs,
                                              Use use) {
  const size_t bytes = (counts.integers + counts.objects) * sizeof(int64_t);
  if (stack_has_room(4 * bytes)) {
    return with_registers_at(__builtin_alloca(bytes), counts, inputs, use);
  }
  const std::unique_ptr<void, decltype(&PyMem_Free)> spilled(PyMem_Malloc(bytes), PyMem_Free);
  if (spilled) return with_registers_at(spilled.get(), counts, inputs, use);
  PyErr_NoMemory();
  return Verdict::kError;
}

// Calls `use(registers)`. They are on the C stack if they fit, and released when this returns.
template <typename Use>
[[gnu::always_inline]] inline Verdict with_registers(RegisterCounts counts, const Inputs& inputs,
                                                     Use use) {
  constexpr size_t kFew = 32;
  if (counts.integers + counts.objects > kFew) return with_many_registers(counts, inputs, use);
  alignas(int64_t) std::byte storage[kFew * sizeof(int64_t)];
  return with_registers_at(storage, counts, inputs, use);
}

}  // namespace guardjit
