// The frames of a call-out, and the points at which they return to the plan.
#pragma once

#include <vector>

#include "cpython/call_out_api.h"
#include "resume/frame_map.h"

namespace guardjit {

// Lives on the C stack beneath the frames.
struct CallOut {
  struct Frame {
    RunningFrame running;
    const FrameMap* map;
    Ref<> values;  // What it was filled with.
  };

  WaitingPlan& plan;
  const CallOutRequest& request;
  std::vector<Frame> frames = {};
  Ref<> result = {};  // Set once the frames are returning to the plan.
};

bool add_call_outs(Borrowed<> module);

}  // namespace guardjit
