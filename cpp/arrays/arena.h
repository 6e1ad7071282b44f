// The memory of managed temporaries: one slot for each storage group of a plan.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "arrays/tally.h"
#include "ownership/exclusively_owned.h"

namespace guardjit::runtime {

// From this size on, zeros are untouched pages, which cost nothing until they are used. Below
// it, memory that is used again must be cleared, by `calloc` as by us.
constexpr std::size_t kNeverCleared = std::size_t{32} << 20;

// A block of aligned memory. Needs no GIL.
class Storage : public Shareable {
 public:
  // Null if there is no memory.
  static IntrusivePtr<Storage> allocate(std::size_t bytes, bool zeroed = false);
  ~Storage();

  char* const data;
  const std::size_t capacity;

 private:
  struct Block {
    void* start;
    std::size_t mapped = 0;  // Its length, if it does not come from `malloc`.
  };
  static Block obtain(std::size_t bytes, bool zeroed);
  static void give_back(Block block);

  Storage(Block block, char* aligned, std::size_t bytes)
      : data(aligned), capacity(bytes), block_(block) {}

  const Block block_;
  Tally<Storage> tally_;
};

// Storage is exclusively owned until Python gets to see an array on it, and shared from then on.
class Slot {
 public:
  // Memory that nothing else refers to, or null. Invalidates what was acquired before.
  char* acquire(std::size_t bytes) {
    if (bytes > used) used = bytes;
    return sole_ && sole_->capacity >= bytes ? sole_->data : replace(bytes);
  }

  char* acquire_zeroed(std::size_t bytes);

  IntrusivePtr<Storage> lend();

  // Takes lent storage back if Python has let go of it, and otherwise leaves it to Python.
  void reclaim();

  std::size_t capacity() const { return sole_ ? sole_->capacity : 0; }

  std::size_t used = 0;  // The most asked for in this lease.

 private:
  char* replace(std::size_t bytes, bool zeroed = false);

  ExclusivelyOwned<Storage> sole_;
  IntrusivePtr<Storage> lent_;
};

struct Arena {
  explicit Arena(std::size_t slot_count) : slots(slot_count) {}

  std::vector<Slot> slots;
  std::size_t charged = 0;  // Bytes counted against the idle limit.
  Tally<Arena> tally;
};

// The idle arenas of one plan. A running call leases one, so no two calls share memory.
class ArenaPool {
 public:
  // What the large idle arenas of all plans may hold together.
  static constexpr std::size_t kIdleLimit = std::size_t{128} << 20;

  ArenaPool() = default;
  ArenaPool(const ArenaPool&) = delete;
  ~ArenaPool();

  std::unique_ptr<Arena> lease(std::size_t slot_count);  // Null if there is no memory.
  void give_back(std::unique_ptr<Arena> arena);

  static std::size_t idle_bytes();

 private:
  std::array<std::atomic<Arena*>, 4> idle_{};
};

}  // namespace guardjit::runtime
