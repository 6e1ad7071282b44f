#include "cache/entry_list.h"

namespace guardjit {

Ref<Table> Table::make(std::vector<Ref<Entry>> entries) {
  std::vector<const GuardProgram*> programs;
  size_t most_forwards = 0;
  for (const Ref<Entry>& entry : entries) {
    programs.push_back(entry->program());
    most_forwards = std::max(most_forwards, entry->program()->forwards().size());
  }
  GuardTree tree(programs);
  Ref<Table> table = NativeType<Table>::make();
  if (!table) return {};
  table->entries_ = std::move(entries);
  table->tree_ = std::move(tree);
  table->most_forwards_ = most_forwards;
  if (programs.size() == 1 && most_forwards == 0 &&
      std::all_of(programs[0]->steps().begin(), programs[0]->steps().end(), is_direct)) {
    table->direct_entry_ = table->entries_[0].get();
    table->direct_steps_ = programs[0]->steps();
  }
  return table;
}

bool EntryList::open(Borrowed<PyCodeObject> code, uint64_t tag) {
  tag_ = tag;
  code_ = steal(PyWeakref_NewRef(code.object(), nullptr));
  return static_cast<bool>(code_);
}

bool EntryList::refresh(Borrowed<Entry> added) {
  // Building a table can run the collector, and so any code: start again if the entry list has
  // changed.
  for (;;) {
    const Ref<Table> old = table();
    std::vector<Ref<Entry>> entries;
    for (size_t i = 0; old && i < old->entries().size(); ++i) {
      if (old->entries()[i]->valid()) entries.push_back(old->entries()[i]);
    }
    if (added && added->valid()) entries.push_back(retain(added.get()));
    Ref<Table> fresh;
    if (!entries.empty() && !(fresh = Table::make(std::move(entries)))) return false;
    if (!table_.replace(old, fresh)) continue;
    // Whoever killed an entry meanwhile may have looked before this table was there.
    auto valid = [](const Ref<Entry>& entry) { return entry->valid(); };
    if (!fresh || std::all_of(fresh->entries().begin(), fresh->entries().end(), valid)) return true;
    added = {};
  }
}

void EntryList::drop_all(const char* cause) {
  if (const Ref<Table> old = table_.exchange({})) {
    for (const Ref<Entry>& entry : old->entries()) entry->kill(cause);
  }
}

}  // namespace guardjit
