// The objects through which a frame passes between compiled code and a continuation.
#pragma once

#include <atomic>

#include "cache/call.h"
#include "cache/live_counts.h"
#include "ownership/native_type.h"
#include "resume/frame_map.h"
#include "resume/loop_timing.h"
#include "resume/stopwatch.h"
#include "resume/timed_entry.h"

namespace guardjit {

struct CallOut;

// An instruction index and a role, encoded as bytecode/points.py does.
class Point {
 public:
  enum Role { kBreak, kSide, kPoll, kCaller, kCallerDiscard, kThrow, kOnward, kPlain };

  Point() = default;
  explicit Point(long encoded) : encoded_(encoded) {}

  long encoded() const { return encoded_; }
  bool awaits_callee() const {
    return encoded_ % kRoles == kCaller || encoded_ % kRoles == kCallerDiscard;
  }
  Point as(Role role) const { return Point(encoded_ - encoded_ % kRoles + role); }

 private:
  static constexpr long kRoles = 16;

  long encoded_ = 0;
};

// A place where continuations may go back into compiled code (on-stack replacement). It is a
// constant of theirs.
struct OsrEntry : NativeObject {
  Point point;
  FrameMap map;
  Ref<PyCodeObject> key;  // Holds the cache entries for this place.
  std::atomic<bool> open{true};
  std::atomic<long> countdown{0};  // Arrivals to let pass before the first is taken.
  Ref<> on_slower;                 // Null unless it is timed. Called if Python is the faster.
  LoopTiming timing;

  // While code for this place waits for the budget. The two objects are set before it is shared.
  std::atomic<bool> is_timed{false};  // An arrival starts the stopwatch.
  std::atomic<bool> must_ask{false};  // It is taken only once `on_threshold` gives 0.
  Ref<Stopwatch> stopwatch;
  Ref<> on_threshold;  // Gives the next countdown.
};

// One frame on its way to Python. While its continuation runs, that function carries it.
struct Resume : NativeObject {
  Point point;
  Ref<> function;
  Ref<> values;       // A tuple; null while they are in the frame.
  Ref<Resume> inner;  // The frame that this one is waiting for.
  Ref<> thrown;
  bool has_unwound = false;  // `thrown` has already left the frame, so nothing is left to run.
  TimedCall timed;           // Of the outermost frame, if this call is being timed.
  Ref<Stopwatch> stopwatch;  // If there is one, it runs while the continuation does.

  const Caller* caller = nullptr;  // Set while the continuation runs.
  CallOut* call_out = nullptr;     // Set if a plan is waiting beneath the frames.
  Ref<OsrEntry> osr_entry;         // The one by which it has left.
  Counted<Kind::kResume> counted;
};

// Whether compiled code has left its frames for Python to finish, instead of giving a result.
inline bool is_resume(Borrowed<> object) {
  return Py_IS_TYPE(object.get(), NativeType<Resume>::get());
}

// Runs a frame to its end.
Ref<> finish(const Caller& caller, Ref<Resume> resume);

// Runs a frame as Python. If that comes to an OSR entry, gives the Resume that goes on from there.
Ref<> run_until_osr_entry(const Caller& caller, Resume& resume);

// Null unless the trampoline is running that frame.
Resume* resume_of(const std::optional<RunningFrame>& frame);

bool add_handover_types(Borrowed<> module);

}  // namespace guardjit
