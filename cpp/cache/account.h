// Who is calling: the compiler and options in force, and the counters and budget charged.
#pragma once

#include "cache/registry.h"
#include "ownership/native_type.h"

namespace guardjit {

// One for each decorated function, and one for each code object that the hook sees.
// It holds no Python object, so that any entry may hold it.
struct Account : NativeObject {
  Account() { all.add(this); }
  ~Account() { all.remove(this); }

  void reset() {
    for (Counter* counter : {&hits, &misses, &compiles, &fallbacks, &invalidations, &warned}) {
      counter->set(0);
    }
  }

  Counter hits, misses, compiles, fallbacks, invalidations;
  Counter held;    // Live entries of the built-in compiler that are charged here.
  Counter warned;  // Nonzero once reaching the limit has been reported.

  Links<Account> links;
  static inline Registry<Account> all;
};

// A compiler with its options. The Python subclass decides what happens on a miss; these fields,
// set once, are what a hit needs.
struct Client : NativeObject {
  uint64_t tag = 0;  // Clients with the same tag share entries.
  bool built_in = false;
  int64_t max_entries = 0;
  int64_t after = 0;   // Calls that the hook lets pass before it looks for entries.
  Ref<Client> nested;  // Armed while Python runs on behalf of a call.

  void traverse(Visitor& visit) { visit(nested); }
  void clear() {}
};

}  // namespace guardjit
