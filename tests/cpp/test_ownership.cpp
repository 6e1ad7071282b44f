// IntrusivePtr and ExclusivelyOwned.
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <csignal>
#include <cstdio>
#include <thread>
#include <type_traits>
#include <vector>

#include "ownership/exclusively_owned.h"

namespace {

using guardjit::ExclusivelyOwned;
using guardjit::IntrusivePtr;

struct Probe : guardjit::Shareable {
  Probe() { ++live; }
  ~Probe() { --live; }
  static inline int live = 0;
};

IntrusivePtr<Probe> make() { return IntrusivePtr<Probe>::adopt(new Probe); }

static_assert(!std::is_copy_constructible_v<ExclusivelyOwned<Probe>>);
static_assert(!std::is_copy_assignable_v<ExclusivelyOwned<Probe>>);
static_assert(std::is_nothrow_move_constructible_v<ExclusivelyOwned<Probe>>);
static_assert(sizeof(ExclusivelyOwned<Probe>) == sizeof(Probe*));

void the_last_copy_destroys() {
  IntrusivePtr<Probe> first = make(), second = first;
  assert(first->use_count() == 2 && !first.unique());
  first = {};
  assert(Probe::live == 1 && second.unique());
}

void threads_share_one_count() {
  const IntrusivePtr<Probe> shared = make();
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&shared] {
      for (int k = 0; k < 100'000; ++k) IntrusivePtr<Probe> copy = shared;
    });
  }
  for (std::thread& thread : threads) thread.join();
  assert(shared.unique());
}

void a_move_empties_the_source_and_destroys_what_it_replaces() {
  ExclusivelyOwned<Probe> source(make()), target(make());
  const Probe* moved = source.get();
  target = std::move(source);
  assert(!source && target.get() == moved && Probe::live == 1);
  const ExclusivelyOwned<Probe> last(std::move(target));
  assert(!target && last.get() == moved && Probe::live == 1);
}

void take_gives_back_ordinary_counting() {
  IntrusivePtr<Probe> taken;
  {
    ExclusivelyOwned<Probe> sole(make());
    taken = std::move(sole).take();
    assert(!sole);
  }
  const IntrusivePtr<Probe> copy = taken;
  assert(Probe::live == 1 && copy->use_count() == 2);
}

void a_shared_object_fails_the_assertion() {
  const pid_t child = fork();
  if (child == 0) {
    close(STDERR_FILENO);
    IntrusivePtr<Probe> first = make(), second = first;
    const ExclusivelyOwned<Probe> sole(std::move(first));
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

}  // namespace

int main() {
  for (auto* test : {the_last_copy_destroys, threads_share_one_count,
                     a_move_empties_the_source_and_destroys_what_it_replaces,
                     take_gives_back_ordinary_counting, a_shared_object_fails_the_assertion}) {
    test();
    assert(Probe::live == 0);
  }
  std::puts("ownership: ok");
}
