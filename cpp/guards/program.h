// The guards of one entry, as a flat list of steps.
#pragma once

#include <vector>

#include "guards/evaluator.h"
#include "ownership/native_type.h"

namespace guardjit {

// Immutable once built.
class GuardProgram : public NativeObject {
 public:
  // In `forwards`, the place of the callable that runs the guards again.
  static constexpr int64_t kRecheck = -1;

  // Checks that every step is safe to run. `constants` is a tuple that owns those of the steps.
  static Ref<GuardProgram> make(size_t argument_count, std::vector<Step> steps, Ref<> constants,
                                std::vector<int64_t> forwards);

  size_t argument_count() const { return argument_count_; }
  std::span<const Step> steps() const { return steps_; }
  RegisterCounts register_counts() const { return counts_; }

  // The object registers that the entry's callable gets after its arguments.
  std::span<const int64_t> forwards() const { return forwards_; }

  // Passes if every step does and would forward exactly the objects in `forwarded`.
  Verdict recheck(const Inputs& inputs, std::span<PyObject* const> forwarded) const;

  // None, or the index of the first step that fails and a tuple of its operands.
  Ref<> first_failure(const Inputs& inputs) const;

  void traverse(Visitor& visit) { visit(constants_); }
  // A cycle through a program also runs through its entry, which breaks it.
  void clear() {}

 private:
  size_t argument_count_ = 0;
  std::vector<Step> steps_;
  std::vector<int64_t> forwards_;
  RegisterCounts counts_;
  Ref<> constants_;
};

// Whether the constant of a step has the type that its op takes for granted.
bool has_fitting_constant(const Step& step);

}  // namespace guardjit
