#include "arrays/arena.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

namespace guardjit::runtime {
namespace {

constexpr std::size_t kAlignment = 64;
constexpr std::size_t kPage = 4096;
constexpr std::size_t kHuge = std::size_t{4} << 20;

// Smaller arenas are not counted, which spares small calls two atomic operations.
constexpr std::size_t kSmallArena = std::size_t{64} << 10;

std::atomic<std::size_t> total_idle{0};

void ask_for_huge_pages([[maybe_unused]] char* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < kHuge) return;
  const std::size_t skipped = kPage - reinterpret_cast<std::uintptr_t>(data) % kPage;
  madvise(data + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
}

std::unique_ptr<Arena> wake(Arena* arena) {
  if (arena && arena->charged) total_idle.fetch_sub(std::exchange(arena->charged, 0));
  return std::unique_ptr<Arena>(arena);
}

}  // namespace

// `calloc` may answer with memory that was used before, and would then clear all of it.
Storage::Block Storage::obtain(std::size_t bytes, bool zeroed) {
  if (!zeroed) return {std::aligned_alloc(kAlignment, bytes)};
  if (bytes < kNeverCleared) return {std::calloc(bytes, 1)};
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return {start == MAP_FAILED ? nullptr : start, bytes};
}

void Storage::give_back(Block block) {
  if (block.mapped) {
    munmap(block.start, block.mapped);
  } else {
    std::free(block.start);
  }
}

IntrusivePtr<Storage> Storage::allocate(std::size_t bytes, bool zeroed) {
  bytes = (bytes / kAlignment + 1) * kAlignment;
  std::size_t room = bytes + kAlignment;
  const Block block = obtain(zeroed ? room : bytes, zeroed);
  if (!block.start) return {};
  void* start = block.start;
  char* const data = static_cast<char*>(std::align(kAlignment, bytes, start, room));
  ask_for_huge_pages(data, bytes);
  Storage* storage = new (std::nothrow) Storage(block, data, bytes);
  if (!storage) give_back(block);
  return IntrusivePtr<Storage>::adopt(storage);
}

Storage::~Storage() { give_back(block_); }

char* Slot::acquire_zeroed(std::size_t bytes) {
  if (bytes > used) used = bytes;
  reclaim();
  if (bytes >= kNeverCleared) sole_ = {};
  if (!sole_ || sole_->capacity < bytes) return replace(bytes, true);
  return static_cast<char*>(std::memset(sole_->data, 0, bytes));
}

char* Slot::replace(std::size_t bytes, bool zeroed) {
  reclaim();
  const std::size_t before = capacity();
  if (sole_ && before >= bytes) return sole_->data;
  sole_ = {};
  // A temporary that grows a little on each trip of a loop must not reallocate on each.
  if (bytes < kHuge && bytes < 2 * before) bytes = 2 * before;
  sole_ = ExclusivelyOwned<Storage>(Storage::allocate(bytes, zeroed));
  return sole_ ? sole_->data : nullptr;
}

IntrusivePtr<Storage> Slot::lend() {
  if (sole_) lent_ = std::move(sole_).take();
  return lent_;
}

void Slot::reclaim() {
  if (!lent_) return;
  if (lent_.unique()) sole_ = ExclusivelyOwned<Storage>(std::move(lent_));
  lent_ = {};
}

ArenaPool::~ArenaPool() {
  for (auto& place : idle_) wake(place.load());
}

std::unique_ptr<Arena> ArenaPool::lease(std::size_t slot_count) {
  for (auto& place : idle_) {
    if (!place.load(std::memory_order_relaxed)) continue;
    if (Arena* arena = place.exchange(nullptr, std::memory_order_acquire)) return wake(arena);
  }
  try {
    return std::make_unique<Arena>(slot_count);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void ArenaPool::give_back(std::unique_ptr<Arena> arena) {
  std::size_t bytes = 0;
  for (Slot& slot : arena->slots) {
    slot.reclaim();
    slot.used = 0;
    bytes += slot.capacity();
  }
  if (bytes > kSmallArena) {
    arena->charged = bytes;
    if (total_idle.fetch_add(bytes) + bytes > kIdleLimit) {
      wake(arena.release());
      return;
    }
  }
  Arena* idle = arena.release();
  for (auto& place : idle_) {
    Arena* vacant = nullptr;
    if (place.compare_exchange_strong(vacant, idle, std::memory_order_release)) return;
  }
  wake(idle);
}

std::size_t ArenaPool::idle_bytes() { return total_idle.load(); }

}  // namespace guardjit::runtime
