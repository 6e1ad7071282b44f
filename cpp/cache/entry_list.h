// The entries that one compiler, with one set of options, has made for one code object.
#pragma once

#include <vector>

#include "cache/entry.h"
#include "cpython/layouts/objects.h"
#include "guards/direct.h"
#include "guards/tree.h"

namespace guardjit {

// An immutable snapshot of an entry list. A guard may run Python, which may kill any entry; a
// lookup holds its table, and so everything that it is reading.
class Table : public NativeObject {
 public:
  static Ref<Table> make(std::vector<Ref<Entry>> entries);

  const std::vector<Ref<Entry>>& entries() const { return entries_; }
  size_t most_forwards() const { return most_forwards_; }

  // The only entry, if its guards are all direct and it forwards nothing; and those guards.
  Borrowed<Entry> direct_entry() const { return direct_entry_; }
  std::span<const Step> direct_steps() const { return direct_steps_; }

  // On a pass, sets `found` and pushes what it forwards, with null in the place of its recheck.
  [[gnu::always_inline]] Verdict find(const Inputs& inputs, Ref<Entry>& found,
                                      RefStack& forwarded) const {
    return with_registers(
        tree_.register_counts(), inputs, [&](Registers& registers) __attribute__((always_inline)) {
          return tree_.search(registers, [&](uint32_t position) __attribute__((always_inline)) {
            const Ref<Entry>& entry = entries_[position];
            if (!entry->valid()) return false;
            for (int64_t index : entry->program()->forwards()) {
              const bool recheck = index == GuardProgram::kRecheck;
              forwarded.push(recheck ? Ref<>()
                                     : retain(registers.objects[static_cast<size_t>(index)]));
            }
            found = entry;
            return true;
          });
        });
  }

  void traverse(Visitor& visit) {
    for (const Ref<Entry>& entry : entries_) visit(entry);
  }
  void clear() {}

 private:
  std::vector<Ref<Entry>> entries_;
  Borrowed<Entry> direct_entry_;
  std::span<const Step> direct_steps_;
  GuardTree tree_;
  size_t most_forwards_ = 0;
  Counted<Kind::kTable> counted_;
};

class EntryList : public NativeObject {
 public:
  ~EntryList() { clear(); }

  bool open(Borrowed<PyCodeObject> code, uint64_t tag);

  uint64_t tag() const { return tag_; }
  bool serves(Borrowed<PyCodeObject> code) const { return refers_to(code_, code.object()); }
  Ref<> code() const { return code_ ? referent(code_) : Ref<>(); }

  // Null if there are no entries.
  Ref<Table> table() const { return table_.load(); }

  // Publishes a table of the entries that are still valid, and of `added` if there is one.
  // False with an error set; the old table then stays, and lookups pass over its dead entries.
  bool refresh(Borrowed<Entry> added = {});

  void drop_all(const char* cause);

  Counter clock;  // Ticks at each use of an entry.
  Counter pause;  // Misses that are to run plain before the next compile.

  void traverse(Visitor& visit) { visit(table_); }
  void clear() { drop_all("its owner died"); }

 private:
  uint64_t tag_ = 0;
  Ref<> code_;  // Weak.
  SharedRef<Table> table_;
  Counted<Kind::kEntryList> counted_;
};

}  // namespace guardjit
