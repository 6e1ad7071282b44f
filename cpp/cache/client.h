// A client of the cache (a compiler with its options), and the statistics of its calls.
#pragma once

#include "cache/registry.h"
#include "ownership/native_type.h"

namespace guardjit {

// One for each decorated function, and one for each code object that the hook sees.
// It holds no Python object, so that any entry may hold it.
struct CallStats : NativeObject {
  CallStats() { all.add(this); }
  ~CallStats() { all.remove(this); }

  void reset() {
    for (Counter* counter :
         {&hits, &misses, &compiles, &fallbacks, &invalidations, &traced, &warned}) {
      counter->set(0);
    }
  }

  Counter hits, misses, compiles, fallbacks, invalidations;
  Counter traced;  // The fallbacks that a debugger or a coverage tool caused.
  Counter held;    // Live entries that count towards the client's `max_entries`.
  Counter warned;  // Nonzero once reaching the limit has been reported.

  Links<CallStats> links;
  static inline Registry<CallStats> all;
};

// A compiler with its options. The Python subclass decides what happens on a miss; these fields,
// set once, are what a hit needs.
struct Client : NativeObject {
  uint64_t tag = 0;  // Clients with the same tag share entries.
  // Whether entries stand in for the function's own bytecode, so that a program must not be able
  // to tell. They are then bypassed under a debugger and shown to profilers as the function, they
  // may leave the rest of a call to the interpreter, and a miss may run the original uncompiled.
  bool transparent = false;
  int64_t max_entries = 0;
  int64_t after = 0;   // Calls that the hook lets pass before it looks for entries.
  Ref<Client> nested;  // Armed while Python runs on behalf of a call.

  void traverse(Visitor& visit) { visit(nested); }
  void clear() {}
};

}  // namespace guardjit
