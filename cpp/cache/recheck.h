// The callable by which a running entry asks whether its guards still pass.
#pragma once

#include "cache/entry.h"

namespace guardjit {

struct Caller;

bool define_recheck_type();

// Who is running the entry that has lent this callable. Null if the loan has ended.
const Caller* caller_of(Borrowed<> recheck);

// The callable may be given the caller's own changes, which guards would fail on: a flat list of
// owners and keys. It then passes over each read of such a place, and whatever rests on that alone.
// An owner of None stands for the global state that guards ask functions about.
//
// Lends an entry's recheck to one call. Once the loan ends, the callable answers False.
class RecheckLoan {
 public:
  RecheckLoan(const Caller& caller, Entry& entry, const Inputs& inputs,
              std::span<PyObject* const> forwarded)
      : caller_(caller), entry_(entry), inputs_(inputs), forwarded_(forwarded) {}
  RecheckLoan(const RecheckLoan&) = delete;
  ~RecheckLoan() {
    if (callable_) end();
  }

  const Caller& caller() const { return caller_; }

  // Null with an error set.
  Ref<> begin();

  // `own_changes` may be null. The steps to pass over are found once for each such list, so the
  // caller must not change it.
  Verdict recheck(Borrowed<> own_changes) const;

 private:
  void end();

  const Caller& caller_;
  Entry& entry_;
  const Inputs& inputs_;
  std::span<PyObject* const> forwarded_;
  Ref<> callable_;
};

}  // namespace guardjit
