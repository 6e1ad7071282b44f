// Runs a chain of kernels together, a few rows of each in turn, so that what one leaves in the
// cache is still there for the next. In a loop the chain spans several trips: time skewing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "arrays/thread_pool.h"

namespace guardjit::runtime {

// Work is counted in additions of one element. From this much on, a kernel is shared by threads.
constexpr Word kWorthSplitting = 400'000;

struct Launch {
  Kernel kernel;
  Word* arguments;
  Word count;  // The size of the outermost loop. Each index of it is a row.
  Word grain;  // It may be cut at multiples of this, or not at all if this is zero.
  Word work;

  // All of it, on as many threads as pay.
  void run() const {
    if (work < kWorthSplitting || !grain) return kernel(arguments, 0, count);
    run_in_parallel(kernel, arguments, count, grain);
  }
};

// Says where a kernel's arguments hold its arrays. Reads the table that kernels/chains.py makes.
class Footprint {
 public:
  Footprint(const Word* table, const Word* arguments) : table_(table), arguments_(arguments) {}

  bool may_wait() const { return table_[0]; }  // Nothing looks at memory before the next kernel.
  Word cache_bytes() const { return table_[1]; }
  Word argument_count() const { return table_[2]; }
  Word loops() const { return table_[3]; }
  Word arrays() const { return table_[4]; }

  Word size(Word loop) const { return entry(loop); }
  bool is_written(Word array) const { return field(array, 0); }
  Word handle(Word array) const { return field(array, 1); }
  Word data(Word array) const { return field(array, 2); }
  Word item_size(Word array) const { return field(array, 3); }
  Word stride(Word array, Word loop) const { return field(array, 4 + loop); }

 private:
  Word field(Word array, Word at) const { return entry(loops() + array * (4 + loops()) + at); }

  // A pair: the place of an argument, or else -1 and a constant.
  Word entry(Word at) const {
    const Word* pair = table_ + 5 + 2 * at;
    return pair[0] < 0 ? pair[1] : arguments_[pair[0]];
  }

  const Word *table_, *arguments_;
};

// Kernels that have been launched and have not run yet. Needs no GIL, and never changes who has it.
class Wavefront {
 public:
  // Whether a kernel goes through so much memory that a chain should begin with it.
  static bool is_worth_starting(const Launch& launch, const Footprint& footprint);

  bool is_empty() const { return job_count_ == 0; }

  // The rows of a kernel must be independent. False if it cannot wait, and has not been taken.
  bool add(const Launch& launch, const Footprint& footprint);
  void add_zero_fill(char* data, Word bytes, Word cache_bytes);

  // Has the effect of running all that were added, one after the other.
  void finish();

 private:
  static constexpr std::size_t kMostJobs = 24, kMostArguments = 160, kMostBands = 16;
  static constexpr std::size_t kMostDependences = 1024, kMostThreads = 32;

  // Row `i` lies within `[low, high)`, moved by `i * stride`, which is not negative.
  struct Band {
    Word low, high, stride;
    bool is_written;

    Word end(Word rows) const { return high + (rows - 1) * stride; }
  };

  struct Job {
    Launch launch;
    std::array<Word, kMostArguments> arguments;
    std::array<Band, kMostBands> bands;
    std::size_t band_count, first_dependence, last_dependence;

    bool cover(const Band& band);
  };

  // Two bands that overlap and of which one is written: of an earlier job, and of a later.
  struct Dependence {
    std::size_t earlier;
    const Band *theirs, *ours;
  };

  struct Rows {
    Word start, stop;
  };
  using Progress = std::array<Rows, kMostJobs>;

  Job& next_job(const Launch& launch);
  void run(std::size_t first, std::size_t last);
  Word distinct_bytes(std::size_t first, std::size_t last) const;
  bool find_dependences();
  Rows ready_rows(std::size_t job, Rows wanted, const Progress& done) const;
  bool share_out(Word threads);
  void run_share(const Progress& share) const;

  std::array<Job, kMostJobs> jobs_;
  std::size_t job_count_ = 0;
  Word work_ = 0, cache_bytes_ = 0;

  // Of the jobs `[first_, last_)`, which are running.
  std::size_t first_ = 0, last_ = 0;
  std::array<Dependence, kMostDependences> dependences_;
  std::array<Progress, kMostThreads> shares_;
  Word rounds_ = 0;
};

// How many chains have had their kernels interleaved.
std::uint64_t interleaved_chains();

}  // namespace guardjit::runtime
