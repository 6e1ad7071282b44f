// A compiled graph: its machine code and the tables that the code refers to.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "arrays/arena.h"
#include "arrays/numpy_api.h"
#include "heap/places.h"
#include "ownership/ref.h"

namespace guardjit::runtime {

class Activation;

// How to turn some spilled words into an object. The numbers are those of codegen/sites.py.
struct Box {
  // A view of a subclass has the class of the array that it views, which passes on its attributes.
  enum class Kind {
    kObject,
    kBool,
    kInt,
    kFloat,
    kComplex,
    kScalar,
    kArray,
    kReadOnlyArray,
    kSubclassArray
  };

  Kind kind;
  Ref<PyArray_Descr> dtype;
  std::size_t offset;  // In words.
};

// One step of a materialisation, as ir/materialisation.py describes it.
struct Step {
  enum class Kind { kValue, kConstant, kException, kTuple, kList, kDict, kCall };

  Kind kind;
  std::vector<std::uint32_t> operands;
  Ref<> constant;
};

// A place where machine code hands values to a materialisation: a call, an exit or a return.
struct SpillSite {
  std::vector<Box> boxes;
  std::vector<Step> steps;
  std::size_t result;
  std::size_t
      owned;  // The spill begins with this many handles, released after the materialisation.
};

struct Plan {
  using Entry = PyObject* (*)(Activation* activation, PyObject* const* arguments,
                              const bool* is_exposed, Place* places);

  std::atomic<Entry> entry{nullptr};  // A review may replace it with faster code of the same text.
  Ref<> code;                         // Keeps `entry` and its constants alive.
  std::size_t argument_count = 0;
  std::size_t slot_count = 0;
  std::vector<SpillSite> sites;
  std::size_t place_count = 0;
  Ref<> keys;                   // Keeps alive those that machine code passes to stores.
  std::ptrdiff_t recheck = -1;  // Where the callable that runs the guards is among the arguments.
  Ref<> do_nothing;             // A Python function, in which the interpreter does its own polling.

  bool reads_flags = false;
  bool checks_flags = false;     // It exits by itself before a snapshot if any were raised.
  std::ptrdiff_t restart = -1;   // The site at which Python can redo the whole call, if any.
  Ref<> warn;                    // Takes the user's function, and the flags to warn of.
  std::ptrdiff_t function = -1;  // Where that function is among the arguments, if it is.

  std::vector<std::atomic<std::uint32_t>> failures;  // For each check.
  Ref<> on_hot_exit;                                 // Takes the index of a check.
  // A check is hot when it has failed this often, and in one of so many runs. Never, if zero.
  std::uint32_t hot_failures = 0, hot_one_in = 1;

  // Once `nanoseconds` reaches `review_at`, this is called with that and the time of the running
  // call, or 0 at its end. It gives the next `review_at`, the address of new code or 0, and whether
  // that call is to leave at its next poll. It keeps the new code alive.
  Ref<> on_review;
  std::atomic<std::int64_t> review_at{INT64_MAX};

  // Statistics: threads may lose updates.
  std::atomic<std::uint64_t> runs{0};
  std::atomic<std::uint64_t> next_timed_run{0};
  std::atomic<std::int64_t> nanoseconds{0};  // Estimated, where runs are short.
  std::atomic<std::size_t> arena_bytes{0}, unplanned_bytes{0};

  ArenaPool arenas;
  Tally<Plan> tally;
};

}  // namespace guardjit::runtime
