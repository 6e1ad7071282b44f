// An iterator over a range whose state compiled code can read and make cheaply.
#pragma once

#include "cpython/running_frame.h"

namespace guardjit {

Ref<> make_range_iterator(RangeState state);

bool add_range_iterator(Borrowed<> module);

}  // namespace guardjit
