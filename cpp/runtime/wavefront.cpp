#include "runtime/wavefront.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

#include "runtime/aliasing.h"

namespace guardjit::runtime {
namespace {

constexpr Word kMostWork = 400'000'000;  // No signal is served while a chain runs.
constexpr Word kLineBytes = 64;
constexpr Word kLastCacheRatio = 24;  // Roughly, of its size to that of the second level.
constexpr Word kNearRows = 4;         // Shifted slices up to this far apart count as one band.

std::atomic<std::uint64_t> chains{0};

void fill_with_zeros(const Word* arguments, Word start, Word stop) {
  std::memset(reinterpret_cast<char*>(arguments[0]) + start, 0, stop - start);
}

}  // namespace

std::uint64_t interleaved_chains() { return chains.load(); }

bool Wavefront::is_worth_starting(const Launch& launch, const Footprint& footprint) {
  Word most = 0;
  for (Word array = 0; array < footprint.arrays(); ++array) {
    most = std::max(most, footprint.stride(array, 0) * launch.count);
  }
  return most >= footprint.cache_bytes() / 4;
}

bool Wavefront::Job::cover(const Band& band) {
  for (Band& known : std::span(bands.data(), band_count)) {
    const bool is_near = std::abs(known.low - band.low) <= kNearRows * band.stride + kLineBytes;
    if (is_near && known.stride == band.stride && known.is_written == band.is_written) {
      known.low = std::min(known.low, band.low);
      known.high = std::max(known.high, band.high);
      return true;
    }
  }
  if (band_count == bands.size()) return false;
  bands[band_count++] = band;
  return true;
}

Wavefront::Job& Wavefront::next_job(const Launch& launch) {
  if (job_count_ == jobs_.size() || work_ > kMostWork) finish();
  Job& job = jobs_[job_count_];
  job.launch = launch;
  job.launch.arguments = job.arguments.data();
  job.band_count = 0;
  return job;
}

bool Wavefront::add(const Launch& launch, const Footprint& footprint) {
  if (launch.work <= 0 || footprint.argument_count() > Word{kMostArguments}) return false;
  Job& job = next_job(launch);
  for (Word array = 0; array < footprint.arrays(); ++array) {
    // Addresses do not tell whether two mappings are of one file.
    if (is_foreign(Handle(footprint.handle(array)))) return false;
    const Word data = footprint.data(array), stride = footprint.stride(array, 0);
    Band band{data, data + footprint.item_size(array), std::max<Word>(stride, 0),
              footprint.is_written(array)};
    for (Word loop = stride >= 0; loop < footprint.loops(); ++loop) {
      const Word reach = (footprint.size(loop) - 1) * footprint.stride(array, loop);
      (reach < 0 ? band.low : band.high) += reach;
    }
    // An array that lies across the rows would be read all over again for each few of them.
    if (stride > 0 && band.high - band.low > kNearRows * stride + kLineBytes) return false;
    if (!job.cover(band)) return false;
  }
  std::copy_n(launch.arguments, footprint.argument_count(), job.arguments.begin());
  cache_bytes_ = footprint.cache_bytes();
  work_ += launch.work;
  ++job_count_;
  return true;
}

void Wavefront::add_zero_fill(char* data, Word bytes, Word cache_bytes) {
  Job& job = next_job({fill_with_zeros, nullptr, bytes, kLineBytes, bytes / Word{sizeof(Word)}});
  const Word start = job.arguments[0] = reinterpret_cast<Word>(data);
  job.cover({start, start + 1, 1, true});
  cache_bytes_ = cache_bytes;
  work_ += job.launch.work;
  ++job_count_;
}

void Wavefront::finish() {
  run(0, std::exchange(job_count_, 0));
  work_ = 0;
}

Word Wavefront::distinct_bytes(std::size_t first, std::size_t last) const {
  std::array<Span, kMostJobs * kMostBands> spans;
  std::size_t count = 0;
  for (const Job& job : std::span(jobs_).subspan(first, last - first)) {
    for (const Band& band : std::span(job.bands.data(), job.band_count)) {
      if (band.stride) spans[count++] = {band.low, band.end(job.launch.count)};
    }
  }
  std::sort(spans.begin(), spans.begin() + count, [](Span a, Span b) { return a.low < b.low; });
  Word total = 0, reached = 0;
  for (const Span span : std::span(spans.data(), count)) {
    total += std::max<Word>(span.high - std::max(span.low, reached), 0);
    reached = std::max(reached, span.high);
  }
  return total;
}

// False if there are too many.
bool Wavefront::find_dependences() {
  std::size_t count = 0;
  for (std::size_t later = first_; later < last_; ++later) {
    Job& job = jobs_[later];
    job.first_dependence = count;
    for (std::size_t earlier = first_; earlier < later; ++earlier) {
      const Job& other = jobs_[earlier];
      for (const Band& theirs : std::span(other.bands.data(), other.band_count)) {
        for (const Band& ours : std::span(job.bands.data(), job.band_count)) {
          if (!theirs.is_written && !ours.is_written) continue;
          if (theirs.low >= ours.end(job.launch.count)) continue;
          if (ours.low >= theirs.end(other.launch.count)) continue;
          if (count == dependences_.size()) return false;
          dependences_[count++] = {earlier, &theirs, &ours};
        }
      }
    }
    job.last_dependence = count;
  }
  return true;
}

// Those of the wanted rows that depend on no rows of earlier jobs but the ones in `done`.
Wavefront::Rows Wavefront::ready_rows(std::size_t index, Rows wanted, const Progress& done) const {
  const Job& job = jobs_[index];
  const Word count = job.launch.count, grain = job.launch.grain;
  Rows rows = wanted;
  for (std::size_t at = job.first_dependence; at < job.last_dependence; ++at) {
    const auto& [earlier, theirs, ours] = dependences_[at];
    const Rows known = done[earlier];
    if (known.stop < jobs_[earlier].launch.count) {  // Stay below the rows that are to come.
      const Word room = theirs->low + known.stop * theirs->stride - ours->high;
      rows.stop = std::min(rows.stop, room < 0       ? 0
                                      : ours->stride ? room / ours->stride + 1
                                                     : count);
    }
    if (const Word lack = theirs->end(known.start) - ours->low; known.start > 0 && lack > 0) {
      rows.start = std::max(rows.start, ours->stride ? (lack - 1) / ours->stride + 1 : count);
    }
  }
  rows.start = (rows.start + grain - 1) / grain * grain;
  if (rows.stop < count) rows.stop -= rows.stop % grain;
  return rows.start < rows.stop ? rows : Rows{wanted.start, wanted.start};
}

// Gives each thread the rows that depend on no other's: a trapezoid. False if too many are left.
bool Wavefront::share_out(Word threads) {
  double all = 0, shared = 0;
  for (std::size_t index = first_; index < last_; ++index) {
    const Launch& job = jobs_[index].launch;
    const auto border = [&](Word thread) {
      return thread == threads ? job.count : job.count / threads * thread / job.grain * job.grain;
    };
    for (Word thread = 0; thread < threads; ++thread) {
      Progress& share = shares_[thread];
      share[index] = ready_rows(index, {border(thread), border(thread + 1)}, share);
      shared += 1.0 * job.work * (share[index].stop - share[index].start) / job.count;
    }
    all += job.work;
  }
  return (all - shared) * threads * 4 <= all;
}

void Wavefront::run_share(const Progress& share) const {
  Progress done;
  for (std::size_t index = first_; index < last_; ++index) {
    done[index] = {share[index].start, share[index].start};
  }
  for (Word round = 1; round <= rounds_; ++round) {
    for (std::size_t index = first_; index < last_; ++index) {
      const Launch& job = jobs_[index].launch;
      const auto [start, stop] = share[index];
      const Word due = start + (stop - start) * round / rounds_, from = done[index].stop;
      // In the last round all that the share depends on has been done.
      const Word to = round == rounds_ ? stop : ready_rows(index, {from, due}, done).stop;
      if (from < to) job.kernel(job.arguments, from, done[index].stop = to);
    }
  }
}

void Wavefront::run(std::size_t first, std::size_t last) {
  const Word bytes = last - first > 1 ? distinct_bytes(first, last) : 0;
  const Word threads = bytes > cache_bytes_ ? std::min<Word>(most_threads(), kMostThreads) : 1;
  // The last cache is quick enough for arrays that are read only once or twice more.
  Word traffic = 0;
  for (std::size_t at = first; bytes && at < last; ++at) traffic += distinct_bytes(at, at + 1);
  const bool is_reused = 2 * traffic >= 5 * bytes || bytes >= kLastCacheRatio * cache_bytes_;
  if (bytes <= threads * cache_bytes_ || !is_reused) {
    for (std::size_t index = first; index < last; ++index) jobs_[index].launch.run();
    return;
  }
  first_ = first, last_ = last;
  if (!find_dependences() || !share_out(threads)) {
    run(first, (first + last) / 2);
    return run((first + last) / 2, last);
  }
  rounds_ = 4 * bytes / (threads * cache_bytes_);
  const auto run_shares = [](const Word* self, Word start, Word stop) {
    const Wavefront& chain = *reinterpret_cast<const Wavefront*>(self);
    for (Word thread = start; thread < stop; ++thread) chain.run_share(chain.shares_[thread]);
  };
  run_in_parallel(run_shares, reinterpret_cast<const Word*>(this), threads, 1);
  for (std::size_t index = first; index < last; ++index) {  // The rows between the trapezoids.
    const Launch& job = jobs_[index].launch;
    for (Word thread = 0, from = 0; thread <= threads; ++thread) {
      const Rows next = thread < threads ? shares_[thread][index] : Rows{job.count, job.count};
      if (from < next.start) job.kernel(job.arguments, from, next.start);
      from = next.stop;
    }
  }
  chains.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace guardjit::runtime
