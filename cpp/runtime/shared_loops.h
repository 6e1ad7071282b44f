// Shares the trips of a loop among threads, when each keeps to its own rows of what it writes.
//
// Trips run in batches of some milliseconds. A batch is all or nothing: if a trip gives up, as it
// does where the loop would leave, the rows and the floating-point flags are put back, and the loop
// itself makes those trips in turn. So between batches all is as one thread would have left it.
#pragma once

#include "runtime/activation.h"

namespace guardjit::runtime {

struct Batch;

// The integers that a loop adds to.
using Sums = std::array<Word, 4>;

// Machine code for the trips [start, stop), which gives what they add. Zero if it gave up.
using Trips = Word (*)(const Word* arguments, Word start, Word stop, Sums* added, Batch* batch);

// What one call has learnt of one loop. It starts as zeros.
struct LoopHistory {
  double trip_nanoseconds;
  Word refusals;
  Word is_barred;
};

// Makes some of the trips [start, stop), perhaps none, and gives the first that is left.
// `arrays` holds the numbers of those that are written and of those that are only read, and then
// for each the axis of its rows, the row of trip zero, and an `Access`. Needs no GIL.
Word share_trips(Activation* activation, Trips trips, const Word* arguments, const Word* arrays,
                 Word traits, LoopHistory* history, Word start, Word stop, Sums* sums);

// The poll of a trip: another has given up, or signals have waited long enough.
Word must_give_up(Batch* batch);

}  // namespace guardjit::runtime
