// What ExclusivelyOwned saves over IntrusivePtr, measured side by side.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "ownership/exclusively_owned.h"

namespace {

using guardjit::ExclusivelyOwned;
using guardjit::IntrusivePtr;

struct Object : guardjit::Shareable {};

IntrusivePtr<Object> make() { return IntrusivePtr<Object>::adopt(new Object); }

void keep(const void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

template <typename Action>
double nanoseconds(Action action) {
  constexpr int kRepeats = 1'000'000;
  double best = 1e9;
  for (int trial = 0; trial < 20; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kRepeats; ++i) action();
    const std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
    best = std::min(best, spent.count() / kRepeats);
  }
  return best;
}

}  // namespace

int main() {
  const IntrusivePtr<Object> shared = make();
  const ExclusivelyOwned<Object> sole(make());
  std::printf("make and destroy: shared %.1f ns, exclusive %.1f ns\n",
              nanoseconds([] { keep(make().get()); }),
              nanoseconds([] { keep(ExclusivelyOwned<Object>(make()).get()); }));
  std::printf("use for one temporary: shared %.1f ns, exclusive %.1f ns\n",
              nanoseconds([&] { keep(IntrusivePtr<Object>(shared).get()); }),
              nanoseconds([&] { keep(sole.get()); }));
}
