#include "runtime/launch.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/aliasing.h"

namespace guardjit::runtime {
namespace {

constexpr Word kChunkBytes = 4096;
constexpr Word kAnywhere = NPY_MAX_INTP;

// How a kernel goes through an array that it reads. The numbers are those of kernels/launch.py.
enum Reading : Word { kAtAnyIndex, kInStep, kRolled };

// How many rows away from the one being written a row that overlaps it can be read: zero if the
// kernel can write straight into its target.
Word hazard_reach(const Word* accesses) {
  const Access written(accesses + 1);
  const Strided target = written.layout();
  const Word* next = target.end();
  Word reach = 0;
  for (Word i = 0; i < accesses[0]; ++i) {
    const Word reading = next[0], shift = next[1];
    const Access access(next + 2);
    if (may_be_mapped_twice(written, access)) return kAnywhere;
    const Strided read = access.layout();
    const bool in_step = reading != kAtAnyIndex && same_steps(target, read);
    const bool is_target = in_step && read.data() == target.data();
    next = read.end();
    if ((is_target && reading == kInStep) || !may_overlap(target, read)) continue;
    const Word stride = std::abs(target.strides()[0]);
    if (!(reading == kRolled ? is_target : in_step) || stride < row_extent(target))
      return kAnywhere;
    const Word rolled = std::min(shift, target.shape()[0] - shift);
    reach = std::max(reach, std::abs(read.data() - target.data()) / stride + rolled + 1);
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
// stay in the nearest cache, which a copy of the whole would not. The first chunk waits in a third
// buffer until the end, where a roll wraps around to it.
void run_with_delay(const Launch& job, Strided target, char* buffers, Word rows, Word row_bytes) {
  const auto compute = [&](Word start, char* buffer) {
    job.arguments[0] = reinterpret_cast<Word>(buffer) - start * row_bytes;
    job.kernel(job.arguments, start, std::min(start + rows, job.count));
  };
  char *current = buffers + rows * row_bytes, *waiting = current + rows * row_bytes;
  compute(0, buffers);
  for (Word start = rows; start < job.count + rows; start += rows) {
    if (start < job.count) compute(start, current);
    if (start > rows) scatter_rows(target, start - rows, std::min(start, job.count), waiting);
    std::swap(current, waiting);
  }
  scatter_rows(target, 0, rows, buffers);
}

// The kernel writes over a copy of the target, and only what it has changed is stored.
bool run_masked(Activation& activation, const Launch& job, Strided target) {
  char* const before = activation.scratch(2 * target.bytes());
  if (!before) return false;
  char* const after = before + target.bytes();
  gather(target, before);
  std::copy(before, after, after);
  job.arguments[0] = reinterpret_cast<Word>(after);
  launch(activation, job);
  scatter_changes(target, before, after);
  return true;
}

}  // namespace

void launch(Activation& activation, const Launch& job, const Word* footprint) {
  if (job.work >= kWorthDroppingGil) activation.drop_gil();
  if (footprint) {
    const Footprint arrays(footprint, job.arguments);
    const bool starts = arrays.may_wait() && Wavefront::is_worth_starting(job, arrays);
    Wavefront* const chain = activation.chain(starts);
    if (chain) activation.drop_gil();
    const bool is_taken = chain && chain->add(job, arrays);
    if (!is_taken || !arrays.may_wait()) activation.finish_chain();
    if (is_taken) return;
  }
  job.run();
}

bool launch_with_hazards(Activation& activation, const Launch& job, const Word* accesses,
                         const Word* footprint) {
  const bool is_masked = *accesses++;
  const Word reach = hazard_reach(accesses);
  if (!reach) {
    launch(activation, job, footprint);
    return true;
  }
  activation.finish_chain();
  const Strided target = Access(accesses + 1).layout();
  const Word row_bytes = write_densely(job, target);
  if (is_masked) return run_masked(activation, job, target);
  const Word rows = std::max(reach, kChunkBytes / row_bytes);
  const bool delays = job.grain && rows < job.count / 4;
  char* scratch = activation.scratch(delays ? 3 * rows * row_bytes : target.bytes());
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
