// Everything that is known about one code object. It hangs on co_extra and dies with the code.
#pragma once

#include <vector>

#include "cache/shelf.h"

namespace guardjit {

// The collector cannot see co_extra, so nothing that this owns may lead to a user's object or back
// to the code. It owns the built-in compiler's shelves and only links to the others.
class ExtraState : public NativeObject {
 public:
  static bool prepare();

  // Valid for as long as the code is; null if there is none.
  static ExtraState* find(Borrowed<PyCodeObject> code);
  // Null with an error set.
  static ExtraState* ensure(Borrowed<PyCodeObject> code);
  static std::vector<Ref<ExtraState>> all();

  Ref<Shelf> shelf(uint64_t tag) const;
  std::vector<Ref<Shelf>> shelves() const;

  // Lists `shelf`, unless one with its tag is there already. Returns the one that is listed.
  Ref<Shelf> add(Ref<Shelf> shelf, bool owned);

  Ref<Account> account;              // Of the calls that come through the hook.
  Ref<> continuations;               // A list of weak references to code.
  SharedRef<> attachment;            // The built-in compiler's.
  Counter calls;                     // Seen by the hook.
  std::atomic<bool> hidden{false};   // The hook never offers this code.
  std::atomic<bool> skipped{false};  // Nor does anything else.

  Links<ExtraState> links;

 private:
  struct Listing {
    uint64_t tag;
    bool owned;
    Ref<> shelf;  // Weak unless owned.
  };

  static void release(void* state);
  static Ref<Shelf> resolve(const Listing& listing);
  std::optional<Listing> listing_for(uint64_t tag) const;
  void forget_dead_links();

  mutable SpinLock lock_;
  std::vector<Listing> listings_;
  Counted<Kind::kExtraState> counted_;
};

// What the built-in compiler keeps with a code object, or null.
Ref<> attachment_of(Borrowed<PyCodeObject> code);

}  // namespace guardjit
