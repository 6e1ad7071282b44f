// The frame hook on sampled threads. It is on only while the policy wants the calls of some code.
#pragma once

#include <cstdint>

#include "cpython/frame_hook.h"

namespace guardjit {

Ref<> offer_if_chosen(FreshFrame frame);

// Like hold_frame_hook, but the hook stays off while this thread recurses deeply.
bool hook_chosen_calls(bool wanted);

// Roughly how many calls have paid for the hook so far.
int64_t hooked_calls();

}  // namespace guardjit
