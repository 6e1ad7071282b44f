// One compiled case of a code object: its guards, and what to run when they pass.
#pragma once

#include <string>

#include "cache/client.h"
#include "cache/live_counts.h"
#include "guards/program.h"

namespace guardjit {

// What a debugger reads of a live entry, with no Python and no debug information.
// python/guardjit/debug/gdb_script.py depends on this layout: six 64-bit words.
struct EntryRecord {
  Links<EntryRecord> links;
  const void* code = nullptr;
  const char* title = nullptr;
  const char* guards = nullptr;
  Counter hits;
};

// The base of the public CacheEntry. Once opened, only its counters and its validity change, and
// a pending entry gets its callable.
class Entry : public NativeObject {
 public:
  struct Contents {
    Ref<GuardProgram> program;
    Ref<> callable;        // Null to run the original.
    bool pending = false;  // Whether the callable is yet to come, through `resolve`.
    Ref<CallStats> stats;
    bool charged = false;  // Whether it counts in `stats->held`.
    std::string title, guards;
  };

  ~Entry() { clear(); }

  void open(Borrowed<PyCodeObject> code, Contents contents);

  // Only the first call on a pending entry has any effect.
  void resolve(Ref<> callable);

  // Marks the entry dead and gives back its slot, but releases nothing. True the first time.
  bool kill(const char* cause);

  bool valid() const { return valid_.load(std::memory_order_acquire); }
  std::string cause() const;
  Borrowed<GuardProgram> program() const { return contents_.program; }
  bool pending() const { return pending_.load(std::memory_order_acquire); }
  Borrowed<> callable() const { return callable_.load(std::memory_order_acquire); }
  Borrowed<CallStats> stats() const { return contents_.stats; }
  Counter& hits() { return record_.hits; }

  Counter last_used;
  SharedRef<> spare_recheck;

  void traverse(Visitor& visit) {
    visit(contents_.program);
    visit(contents_.callable);
  }
  void clear();

 private:
  std::atomic<bool> valid_{false};
  std::atomic<bool> pending_{false};
  std::atomic<PyObject*> callable_{nullptr};  // `contents_` owns it.
  Contents contents_;
  EntryRecord record_;
  mutable SpinLock lock_;
  std::string cause_;
  Counted<Kind::kEntry> counted_;
};

}  // namespace guardjit
