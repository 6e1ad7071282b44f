// Skips the steps of a program that see the same objects at every call, such as those on globals
// and on the attributes of modules and classes. It compares their footprint instead, two words or
// so for each. Unlike a watcher, it misses no kind of change, and a change to some other name costs
// nothing.
#pragma once

#include <memory>
#include <vector>

#include "guards/environment.h"
#include "guards/evaluator.h"

namespace guardjit {

class Memo {
 public:
  // Null if these steps would gain nothing, and always without a GIL.
  static std::unique_ptr<Memo> make(std::span<const Step> steps);

  explicit Memo(std::span<const Step> steps) : steps_(steps) {}

  // As `run_steps`.
  Verdict run(Registers& registers);

 private:
  struct Operand {
    uint32_t index;
    const PyObject* expected;
  };

  // Consecutive steps that are skipped together. No Python runs between their checks.
  struct Block {
    size_t begin, end;
    std::vector<Operand> operands;  // The registers that they use and do not fill.
    std::vector<WatchedWord> words;
    std::vector<Ref<>> keys;
    std::vector<PyObject*> results;  // Alive if the operands and the words are unchanged.

    bool holds(const RefStack& objects) const;
  };

  // What a step saw when the memo was last recorded.
  struct Sighting {
    const PyObject *operand = nullptr, *result = nullptr;
    bool varies = false;
  };

  Verdict replay(Registers& registers, bool& is_current) const;
  void record(const RefStack& objects);
  void note_variation(const RefStack& objects);
  Block record_block(size_t begin, const RefStack& objects) const;

  std::span<const Step> steps_;
  std::vector<Block> blocks_;
  std::vector<Sighting> sightings_;
  // Passes with an outdated memo before it is recorded. That doubles, to bound the cost.
  int64_t patience_ = 3, countdown_ = 3;
  int running_ = 0;  // A step may run Python, and so another lookup.
};

}  // namespace guardjit
