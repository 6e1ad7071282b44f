// The trial of a gate, against a clock that the test winds.
#include <cassert>

#include "resume/trial.h"

namespace {

using guardjit::Trial;

int64_t now = 0;

struct Outcome {
  bool closed = false;
  int plain_trips = 0;
};

// Times are in nanoseconds. The trip numbered `paused` compiles, if it enters.
Outcome run_loop(int64_t compiled, int64_t plain, int paused = -1) {
  Trial trial;
  Outcome outcome;
  for (int trip = 0; trip < 2000 && !outcome.closed; ++trip) {
    const Trial::Advice advice = trial.arrive([] { return now; });
    outcome.closed = advice == Trial::Advice::kClose;
    outcome.plain_trips += advice == Trial::Advice::kStay;
    now += advice == Trial::Advice::kEnter ? compiled : plain;
    if (trip == paused && advice == Trial::Advice::kEnter) now += 50'000'000;
  }
  return outcome;
}

}  // namespace

int main() {
  assert(run_loop(2000, 1000).closed);
  assert(!run_loop(1000, 1100).closed);
  assert(run_loop(1000, 9000).plain_trips == 32);
  assert(run_loop(1000, 3000).plain_trips == 64);

  const Outcome long_trips = run_loop(30'000, 10'000'000);
  assert(!long_trips.closed && long_trips.plain_trips == 0);

  for (int paused = 0; paused < 600; ++paused) {
    assert(run_loop(2000, 1000, paused).closed);
    assert(!run_loop(1000, 2000, paused).closed);
  }
}
