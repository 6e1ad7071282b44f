#include "cache/entry.h"

// Every live entry of the process. Its first word points to the first record.
extern "C" {
[[gnu::visibility("default")]] constinit guardjit::Registry<guardjit::EntryRecord> guardjit_entries;
}

namespace guardjit {

static_assert(sizeof(EntryRecord) == 6 * sizeof(uint64_t));

void Entry::open(Borrowed<PyCodeObject> code, Contents contents) {
  contents_ = std::move(contents);
  callable_ = contents_.callable.get();
  pending_ = contents_.pending;
  record_.code = code.get();
  record_.title = contents_.title.c_str();
  record_.guards = contents_.guards.c_str();
  guardjit_entries.add(&record_);
  contents_.stats->held.add(contents_.charged);
  valid_.store(true, std::memory_order_release);
}

void Entry::resolve(Ref<> callable) {
  std::lock_guard guard(lock_);
  if (!pending()) return;
  contents_.callable = std::move(callable);
  callable_ = contents_.callable.get();
  pending_ = false;  // Last, so that whoever sees this sees the callable.
}

bool Entry::kill(const char* cause) {
  std::lock_guard guard(lock_);
  if (!valid_.exchange(false)) return false;
  guardjit_entries.remove(&record_);
  contents_.stats->held.add(-contents_.charged);
  try {
    cause_ = cause;
  } catch (const std::bad_alloc&) {
    // Dead all the same.
  }
  return true;
}

std::string Entry::cause() const {
  std::lock_guard guard(lock_);
  return cause_;
}

// A table that borrows this entry's steps also holds the entry, so it is garbage too.
void Entry::clear() {
  kill("it was collected");
  pending_ = false;
  callable_ = nullptr;
  contents_.callable.reset();
  contents_.program.reset();
}

}  // namespace guardjit
