#include "runtime/shared_loops.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstring>

#include "arrays/thread_pool.h"
#include "runtime/aliasing.h"

namespace guardjit::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr Word kCanGiveUp = 1, kIsPrivate = 2;  // Traits.
constexpr int kMostArrays = 24;

// No trip of a batch starts after the first time, and none may go on after the second.
constexpr milliseconds kBatchTime{15}, kLongestBatch{250};

// In nanoseconds: the least work to share, a thread's share at a time, and saving one byte.
constexpr double kWorthSharing = 80'000, kPiece = 12'000, kSavingAByte = 0.25;
constexpr double kShortestSample = 2'000;
constexpr Word kRefusalsPerSample = 16;

constexpr Word kSavedBytes = 1 << 20, kMostSavedBytes = 16 << 20;
constexpr Word kCacheLines = 256;  // In bytes. Threads should not write nearer to each other.
constexpr Word kMostTrips = Word{1} << 40;

double nanoseconds(Clock::duration time) {
  return std::chrono::duration<double, std::nano>(time).count();
}

// An array, cut along the axis that the counter indexes.
class Rows {
 public:
  Rows() = default;
  explicit Rows(const Word* words) : words_(words) {}

  Access access() const { return Access(words_ + 2); }
  Word row_of(Word trip) const { return trip + words_[1]; }
  Word count() const { return layout().shape()[axis()]; }
  Word stride() const { return layout().strides()[axis()]; }
  Word bytes() const { return count() ? layout().bytes() / count() : 0; }

  // Whether each element has bytes of its own, which `as_strided` need not give it.
  bool has_distinct_elements() const {
    const Strided array = layout();
    for (int k = 0; k < array.rank(); ++k) {
      const Word step = std::abs(array.strides()[k]);
      Word within = array.item_size();
      for (int other = 0; other < array.rank(); ++other) {
        const Word finer = std::abs(array.strides()[other]);
        if (other != k && finer <= step) within += finer * (array.shape()[other] - 1);
      }
      if (array.shape()[k] > 1 && step < within) return false;
    }
    return true;
  }

  // Copies the rows of some trips to dense memory, or back from it.
  template <bool kSaves>
  void copy(Word start, Word stop, char* dense) const {
    char* row = layout().data() + row_of(start) * stride();
    if (stride() == bytes() && layout().rank() == 1) {
      return move<kSaves>(row, dense, (stop - start) * bytes());
    }
    for (Word trip = start; trip < stop; ++trip, row += stride()) walk<kSaves>(0, row, dense);
  }

 private:
  Strided layout() const { return access().layout(); }
  int axis() const { return static_cast<int>(words_[0]); }

  template <bool kSaves>
  static void move(char* place, char*& dense, Word bytes) {
    std::memcpy(kSaves ? dense : place, kSaves ? place : dense, bytes);
    dense += bytes;
  }

  template <bool kSaves>
  void walk(int level, char* place, char*& dense) const {
    const Strided array = layout();
    if (level == array.rank()) return move<kSaves>(place, dense, array.item_size());
    if (level == axis()) return walk<kSaves>(level + 1, place, dense);
    const Word size = array.shape()[level], step = array.strides()[level];
    const bool is_last = level + 1 + (axis() == level + 1) == array.rank();
    if (is_last && step == array.item_size()) return move<kSaves>(place, dense, size * step);
    for (Word k = 0; k < size; ++k) walk<kSaves>(level + 1, place + k * step, dense);
  }

  const Word* words_ = nullptr;
};

class Arrays {
 public:
  explicit Arrays(const Word* words) : written_(words[0]), all_(words[0] + words[1]) {
    words += 2;
    for (Rows& rows : std::span(rows_, all_)) words = (rows = Rows(words)).access().end();
  }

  std::span<const Rows> written() const { return {rows_, written_}; }

  bool are_apart() const {
    for (std::size_t k = 0; k < written_; ++k) {
      if (!rows_[k].has_distinct_elements()) return false;
      for (std::size_t other = k + 1; other < all_; ++other) {
        const Access first = rows_[k].access(), second = rows_[other].access();
        if (may_overlap(first.layout(), second.layout())) return false;
        if (may_be_mapped_twice(first, second)) return false;
      }
    }
    return true;
  }

 private:
  std::size_t written_, all_;
  Rows rows_[kMostArrays];
};

}  // namespace

struct Batch {
  Trips trips;
  const Word* arguments;
  std::span<const Rows> saved_arrays;
  char* saved;
  Word start, stop;
  Word first_piece, least_piece;
  Clock::time_point began = Clock::now();
  std::atomic<Word> next{start};
  std::atomic<bool> has_failed{false};
  std::array<std::atomic<Word>, std::tuple_size_v<Sums>> sums{};

  Word reached() const { return std::min(next.load(), stop); }

  template <bool kSaves>
  void copy(Word from, Word to) {
    char* dense = saved;
    for (const Rows& rows : saved_arrays) {
      rows.copy<kSaves>(from, to, dense + (from - start) * rows.bytes());
      dense += (stop - start) * rows.bytes();
    }
  }

  // False if a sum overflows.
  bool add(const Sums& added) {
    bool fits = true;
    for (std::size_t k = 0; k < added.size(); ++k) {
      if (Word sum; added[k])
        fits &= !__builtin_add_overflow(sums[k].fetch_add(added[k]), added[k], &sum);
    }
    return fits;
  }

  // Takes pieces in rising order, so that the trips made are always the first ones.
  void work() {
    Word piece = first_piece;
    for (auto now = Clock::now(); !has_failed && (now - began < kBatchTime || next == start);) {
      const Word from = next.fetch_add(piece), to = std::min(from + piece, stop);
      if (from >= stop) return;
      copy<true>(from, to);
      Sums added{};
      if (!trips(arguments, from, to, &added, this) || !add(added)) has_failed = true;
      const Clock::time_point before = std::exchange(now, Clock::now());
      const double growth = std::min(kPiece / (nanoseconds(now - before) + 1), 2.0);
      piece = std::clamp(static_cast<Word>(piece * growth), least_piece, kMostTrips);
    }
  }

  // False if nothing has been done.
  bool run(int threads, Sums& totals) {
    add(totals);
    std::fexcept_t flags;
    std::fegetexceptflag(&flags, FE_ALL_EXCEPT);
    const Word self = reinterpret_cast<Word>(this);
    const Kernel kernel = [](const Word* batch, Word, Word) {
      reinterpret_cast<Batch*>(*batch)->work();
    };
    run_in_parallel(kernel, &self, threads, 1);
    if (!has_failed) {
      std::ranges::copy(sums, totals.begin());
      return true;
    }
    copy<false>(start, reached());
    std::fesetexceptflag(&flags, FE_ALL_EXCEPT);
    return false;
  }
};

Word must_give_up(Batch* batch) {
  return batch->has_failed || Clock::now() - batch->began > kLongestBatch;
}

Word share_trips(Activation* activation, Trips trips, const Word* arguments, const Word* words,
                 Word traits, LoopHistory* history, Word start, Word stop, Sums* sums) {
  if (history->is_barred || start >= stop || std::abs(start / 2) > kMostTrips) return start;
  stop = std::min(stop, start + kMostTrips);
  double& trip = history->trip_nanoseconds;
  const auto work_left = [&] { return trip * (static_cast<double>(stop) - start); };
  if (trip > 0 && work_left() < kWorthSharing && ++history->refusals % kRefusalsPerSample) {
    return start;
  }
  const Arrays arrays(words);
  const int threads = most_threads();
  if ((history->is_barred = threads < 2 || !arrays.are_apart())) return start;

  // Putting a row back must not undo a write by someone else.
  const auto saved_arrays =
      arrays.written().first(traits & kCanGiveUp ? arrays.written().size() : 0);
  if (!saved_arrays.empty() && !(traits & kIsPrivate) && !activation->is_only_thread())
    return start;
  Word row_bytes = 0, least_piece = 1;
  for (const Rows& rows : saved_arrays) {
    if ((history->is_barred = is_foreign(rows.access().handle()))) return start;
    row_bytes += rows.bytes();
  }
  for (const Rows& rows : arrays.written()) {
    if (rows.row_of(start) < 0 || rows.row_of(start) >= rows.count()) return start;
    stop = std::min(stop, rows.count() - rows.row_of(0));
    if (rows.bytes() > std::abs(rows.stride()) && rows.stride()) {
      least_piece = std::max(least_piece, kCacheLines / std::abs(rows.stride()));
    }
  }
  const Word room = std::clamp(4 * threads * row_bytes, kSavedBytes, kMostSavedBytes);
  const Word most = row_bytes ? std::min(room / row_bytes, stop - start) : stop - start;
  char* const saved = row_bytes && most > 1 ? activation->scratch(most * row_bytes) : nullptr;
  if (most < 2 || (row_bytes && !saved)) return start;

  const Clock::time_point began = Clock::now();
  const auto run = [&](Word count, int sharers) {
    const Word piece =
        sharers > 1 ? std::max(least_piece, static_cast<Word>(kPiece / trip)) : count;
    const Word end = start + std::min({count, most, stop - start});
    Batch batch{trips, arguments, saved_arrays, saved, start, end, piece, least_piece};
    if ((history->is_barred = !batch.run(sharers, *sums))) return 0.0;
    const double time = nanoseconds(Clock::now() - batch.began) + 1;
    trip = time * sharers / static_cast<double>(batch.reached() - start);
    start = batch.reached();
    return time;
  };
  if (work_left() < kWorthSharing) {  // Time a few trips on this thread.
    for (Word count = 1; start < stop && run(count, 1) < kShortestSample; count *= 4) {
      if (history->is_barred || count >= most) break;
    }
  }
  history->is_barred |= trip < kSavingAByte * static_cast<double>(row_bytes);
  if (work_left() < kWorthSharing) return start;
  while (start < stop && !history->is_barred && Clock::now() - began < kBatchTime)
    run(most, threads);
  return start;
}

}  // namespace guardjit::runtime
