// Runs a kernel: with or without the GIL, on one thread or several, and safely under overlap.
#pragma once

#include "runtime/activation.h"
#include "runtime/thread_pool.h"

namespace guardjit::runtime {

// Work is counted in additions of one element. From this much on, other threads may run.
constexpr Word kWorthDroppingGil = 100'000;

struct Launch {
  Kernel kernel;
  Word* arguments;
  Word count;  // The size of the outermost loop.
  Word grain;  // It may be cut at multiples of this, or not at all if this is zero.
  Word work;
};

void launch(Activation& activation, const Launch& job);

// For a kernel that writes where it may also read. Its arguments begin with the address and the
// strides that it writes through. `accesses` holds the number of reads, the target, and then for
// each read how it moves, its shift along the outermost loop if it is a roll, and the array. Arrays
// are as `Access` reads them. False if there is no memory.
bool launch_with_hazards(Activation& activation, const Launch& job, const Word* accesses);

}  // namespace guardjit::runtime
