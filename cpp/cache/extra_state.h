// Everything that is known about one code object. It hangs on co_extra and dies with the code.
#pragma once

#include <vector>

#include "cache/entry_list.h"

namespace guardjit {

// The collector cannot see co_extra, so nothing that this owns may lead to a user's object or back
// to the code. It owns the entry lists that keep this rule and links weakly to the others.
class ExtraState : public NativeObject {
 public:
  static bool prepare();

  // Valid for as long as the code is; null if there is none.
  static ExtraState* find(Borrowed<PyCodeObject> code);
  // Null with an error set.
  static ExtraState* ensure(Borrowed<PyCodeObject> code);
  static std::vector<Ref<ExtraState>> all();

  Ref<EntryList> entry_list(uint64_t tag) const;
  std::vector<Ref<EntryList>> entry_lists() const;

  // Lists `entry_list`, unless one with its tag is there already. Returns the one that is listed.
  Ref<EntryList> add(Ref<EntryList> entry_list, bool owned);

  Ref<CallStats> stats;              // Of the calls that come through the hook.
  Ref<> continuations;               // A list of weak references to code.
  SharedRef<> attachment;            // Data of a client's own.
  Counter calls;                     // Seen by the hook.
  std::atomic<bool> hidden{false};   // The hook never offers this code.
  std::atomic<bool> skipped{false};  // Nor does anything else.

  // What the hook does with this code on a thread that is sampled.
  enum class Choice { kIgnore, kCount, kCompile };
  std::atomic<Choice> choice{Choice::kIgnore};
  Counter chosen_calls;                    // Seen while the choice was another than kIgnore.
  std::atomic<bool> has_no_header{false};  // No running loop of it can be entered.

  Links<ExtraState> links;

 private:
  struct Listing {
    uint64_t tag;
    bool owned;
    Ref<> entry_list;  // Weak unless owned.
  };

  static void release(void* state);
  static Ref<EntryList> resolve(const Listing& listing);
  std::optional<Listing> listing_for(uint64_t tag) const;
  void forget_dead_links();

  mutable SpinLock lock_;
  std::vector<Listing> listings_;
  Counted<Kind::kExtraState> counted_;
};

// What a client keeps with a code object, or null.
Ref<> attachment_of(Borrowed<PyCodeObject> code);

}  // namespace guardjit
