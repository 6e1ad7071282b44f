// A/B timing of a loop, on a simulated clock.
#include <cassert>

#include "resume/loop_timing.h"

namespace {

using guardjit::LoopTiming;
using guardjit::tiering_clock;

struct Outcome {
  bool closed = false;
  int plain_trips = 0;
};

// Times are in nanoseconds. The trip numbered `paused` compiles, if it enters. By default a
// second timing would begin only after the last trip.
Outcome run_loop(int64_t compiled, int64_t plain, int paused = -1, int rest_growth = 100) {
  LoopTiming timing;
  timing.block = 32;
  timing.rest_growth = rest_growth;
  timing.timer.rules = {
      .warm_up = 128, .samples = 6, .long_sample = 640'000, .first_margin = 8, .margin = 2};
  Outcome outcome;
  for (int trip = 0; trip < 2000 && !outcome.closed; ++trip) {
    const LoopTiming::Advice advice = timing.arrive();
    outcome.closed = advice == LoopTiming::Advice::kClose;
    outcome.plain_trips += advice == LoopTiming::Advice::kStay;
    tiering_clock.advance(advice == LoopTiming::Advice::kEnter ? compiled : plain);
    if (trip == paused && advice == LoopTiming::Advice::kEnter) tiering_clock.advance(50'000'000);
  }
  return outcome;
}

}  // namespace

int main() {
  tiering_clock.simulate(0);
  assert(run_loop(2000, 1000).closed);
  assert(!run_loop(1000, 1100).closed);
  assert(run_loop(1000, 9000).plain_trips == 32);
  assert(run_loop(1000, 3000).plain_trips == 64);
  assert(run_loop(1000, 9000, -1, /*rest_growth=*/4).plain_trips == 2 * 32);

  const Outcome long_trips = run_loop(30'000, 10'000'000);
  assert(!long_trips.closed && long_trips.plain_trips == 0);

  for (int paused = 0; paused < 600; ++paused) {
    assert(run_loop(2000, 1000, paused).closed);
    assert(!run_loop(1000, 2000, paused).closed);
  }
}
