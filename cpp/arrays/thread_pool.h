// Splits large kernels across cores.
#pragma once

#include <cstdint>

#include "arrays/numpy_api.h"

namespace guardjit::runtime {

// Machine code that does the indices [start, stop) of its outermost loop.
using Kernel = void (*)(const Word* arguments, Word start, Word stop);

using ThreadCount = int (*)();

// The most threads that one kernel may use. The CPU affinity lowers it further, and so does
// `current_limit` unless it is null. That is called for each large kernel, without the GIL.
void limit_threads(int count, ThreadCount current_limit);

// The least of those limits, as they are now.
int most_threads();

// Runs `kernel` over [0, count), in pieces that are multiples of `grain`, and leaves the
// floating-point flags of all pieces in this thread. While other threads are in here too, their
// cores are left to them.
void run_in_parallel(Kernel kernel, const Word* arguments, Word count, Word grain);

// How many kernels have been shared with other threads.
std::uint64_t parallel_launches();

}  // namespace guardjit::runtime
