// A call-out: Python runs a few instructions in real frames while the plan waits, and then the plan
// goes on. This is what `guardjit._cache` offers the executor for it, through a capsule.
#pragma once

#include <cstdint>

#include "ownership/ref.h"

namespace guardjit {

class WaitingPlan {
 public:
  // Asked while the frames still stand. If not, Python goes on in them.
  virtual bool can_go_on() = 0;

  // Of the call-outs that may cost more than the plan saves: how many, and when the last batch
  // began.
  std::int64_t watched_count = 0, batch_began = 0;

 protected:
  ~WaitingPlan() = default;
};

struct CallOutRequest {
  Borrowed<> recheck;  // Stands for the running entry.
  Borrowed<> frames;   // A Resume.
  bool has_copies;     // The frames hold mutable objects of which the plan keeps its own record.
  bool is_watched;
};

enum class CallOutEnd {
  kReturned,  // The value is the result of the instructions.
  kFinished,  // The value is what the plan must return: a result or a Resume.
  kTooDense,  // Nothing was run, as there is too little work between call-outs.
};

using CallOutFunction = CallOutEnd(WaitingPlan& plan, const CallOutRequest& request, Ref<>& value);
inline constexpr const char* kCallOutCapsule = "guardjit._cache.CALL_OUT";

}  // namespace guardjit
