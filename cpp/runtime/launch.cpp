#include "runtime/launch.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/aliasing.h"

namespace guardjit::runtime {
namespace {

constexpr Word kWorthSplitting = 400'000;
constexpr Word kChunkBytes = 4096;
constexpr Word kAnywhere = NPY_MAX_INTP;

// How many rows away from the one being written a row that overlaps it can be read: zero if the
// kernel can write straight into its target.
Word hazard_reach(const Word* accesses) {
  const Access written(accesses + 1);
  const Strided target = written.layout();
  const Word* next = target.end();
  Word reach = 0;
  for (Word i = 0; i < accesses[0]; ++i) {
    const Access access(next + 1);
    if (may_be_mapped_twice(written, access)) return kAnywhere;
    const Strided read = access.layout();
    const bool in_step = next[0] && same_steps(target, read);
    next = read.end();
    if ((in_step && read.data() == target.data()) || !may_overlap(target, read)) continue;
    const Word stride = std::abs(target.strides()[0]);
    if (!in_step || stride < row_extent(target)) return kAnywhere;
    reach = std::max(reach, std::abs(read.data() - target.data()) / stride + 1);
  }
  return reach;
}

// Points the kernel at dense memory. Returns the bytes of one row.
Word write_densely(const Launch& job, Strided target) {
  Word stride = target.item_size();
  for (int axis = target.rank() - 1; axis > 0; --axis) {
    job.arguments[1 + axis] = stride;
    stride *= target.shape()[axis];
  }
  return job.arguments[1] = stride;
}

// Holds each chunk back until the next one, the last that can read it, has been computed. Both
// stay in the nearest cache, which a copy of the whole would not.
void run_with_delay(const Launch& job, Strided target, char* buffers, Word rows, Word row_bytes) {
  char *current = buffers, *waiting = buffers + rows * row_bytes;
  for (Word start = 0;; start += rows) {
    if (start < job.count) {
      job.arguments[0] = reinterpret_cast<Word>(current) - start * row_bytes;
      job.kernel(job.arguments, start, std::min(start + rows, job.count));
    }
    if (start > 0) scatter_rows(target, start - rows, std::min(start, job.count), waiting);
    if (start >= job.count) return;
    std::swap(current, waiting);
  }
}

}  // namespace

void launch(Activation& activation, const Launch& job) {
  if (job.work >= kWorthDroppingGil) activation.drop_gil();
  if (job.work < kWorthSplitting || !job.grain) return job.kernel(job.arguments, 0, job.count);
  run_in_parallel(job.kernel, job.arguments, job.count, job.grain);
}

bool launch_with_hazards(Activation& activation, const Launch& job, const Word* accesses) {
  const Word reach = hazard_reach(accesses);
  if (!reach) {
    launch(activation, job);
    return true;
  }
  const Strided target = Access(accesses + 1).layout();
  const Word row_bytes = write_densely(job, target);
  const Word rows = std::max(reach, kChunkBytes / row_bytes);
  const bool delays = job.grain && rows < job.count / 4;
  char* scratch = activation.scratch(delays ? 2 * rows * row_bytes : target.bytes());
  if (!scratch) return false;
  if (delays) {
    if (job.work >= kWorthDroppingGil) activation.drop_gil();
    run_with_delay(job, target, scratch, rows, row_bytes);
  } else {
    job.arguments[0] = reinterpret_cast<Word>(scratch);
    launch(activation, job);
    scatter_rows(target, 0, job.count, scratch);
  }
  return true;
}

}  // namespace guardjit::runtime
