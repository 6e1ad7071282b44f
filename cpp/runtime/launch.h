// Runs a kernel: with or without the GIL, on one thread or several, and safely under overlap.
#pragma once

#include "runtime/activation.h"
#include "runtime/wavefront.h"

namespace guardjit::runtime {

// From this much work on, other threads may run.
constexpr Word kWorthDroppingGil = 100'000;

// `footprint` is null unless the kernel is in a chain. Then it may run later, with those that
// follow.
void launch(Activation& activation, const Launch& job, const Word* footprint = nullptr);

// For a kernel that writes where it may also read. Its arguments begin with the address and the
// strides that it writes through. `accesses` holds whether the write has a mask, the number of
// reads, the target, and then for each read how it moves, its shift along the outermost loop if it
// is a roll, and the array. Arrays are as `Access` reads them. False if there is no memory.
bool launch_with_hazards(Activation& activation, const Launch& job, const Word* accesses,
                         const Word* footprint);

}  // namespace guardjit::runtime
