#include "guards/memo.h"

#include "guards/footprint.h"

namespace guardjit {
namespace {

constexpr int64_t kMostPatience = 1 << 16;

// These cost enough to be worth skipping.
bool reads_by_name(const Step& step) {
  return step.op == Op::kGlobal || step.op == Op::kAttribute || step.op == Op::kOwnAttribute ||
         step.op == Op::kTypeAttribute;
}

bool fills_object_register(const Step& step) {
  return info(step.op).result == Bank::kObject && !step.absent;
}

}  // namespace

std::unique_ptr<Memo> Memo::make(std::span<const Step> steps) {
  if (kFreeThreaded || std::ranges::count_if(steps, reads_by_name) < 2) return {};
  return std::make_unique<Memo>(steps);
}

inline bool Memo::Block::holds(const RefStack& objects) const {
  for (const Operand& operand : operands) {
    if (objects[operand.index] != operand.expected) return false;
  }
#pragma GCC unroll 4
  for (const WatchedWord& word : words) {
    if (*word.place != word.expected) [[unlikely]] {
      return false;
    }
  }
  return true;
}

inline Verdict Memo::replay(Registers& registers, bool& is_current) const {
  size_t done = 0;
  auto run_until = [&](size_t end) {
    const Step* stopped;
    if (done == end) return Verdict::kPass;
    return run_steps(steps_.subspan(done, end - done), registers, stopped);
  };
  for (const Block& block : blocks_) {
    if (const Verdict verdict = run_until(block.begin); verdict != Verdict::kPass) return verdict;
    if (block.holds(registers.objects)) [[likely]] {
      registers.objects.push_all(block.results);
      done = block.end;
    } else {
      is_current = false;
      done = block.begin;
    }
  }
  return run_until(steps_.size());
}

Verdict Memo::run(Registers& registers) {
  bool is_current = !sightings_.empty();
  ++running_;
  const Verdict verdict = replay(registers, is_current);
  if (verdict == Verdict::kPass && !is_current && --countdown_ <= 0 && running_ == 1) [[unlikely]] {
    record(registers.objects);
  }
  --running_;
  return verdict;
}

[[gnu::noinline]] void Memo::record(const RefStack& objects) {
  // An odd number, so that two arguments that alternate are both seen.
  countdown_ = patience_ = std::min(2 * patience_, kMostPatience) + 1;
  std::vector<Block> blocks;
  try {
    note_variation(objects);
    for (size_t next = 0; next < steps_.size();) {
      Block block = record_block(next, objects);
      const std::span<const Step> skipped = steps_.subspan(next, block.end - next);
      next = block.end + 1;
      if (std::ranges::any_of(skipped, reads_by_name)) blocks.push_back(std::move(block));
    }
  } catch (const std::bad_alloc&) {
    return;  // The steps run as they did.
  }
  blocks_ = std::move(blocks);
}

// A step that has seen two different objects is left out, so that it does not undo its neighbours.
void Memo::note_variation(const RefStack& objects) {
  const bool is_first = sightings_.empty();
  sightings_.resize(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    if (info(step.op).first != Bank::kObject) continue;
    const Sighting old = sightings_[i];
    const PyObject* operand = objects[step.first];
    const PyObject* result = fills_object_register(step) ? objects[step.result] : nullptr;
    const bool differs = operand != old.operand || result != old.result;
    sightings_[i] = {operand, result, old.varies || (differs && !is_first)};
  }
}

Memo::Block Memo::record_block(size_t begin, const RefStack& objects) const {
  Block block{begin, begin, {}, {}, {}, {}};
  Footprint footprint;
  std::unordered_set<uint32_t> known;
  for (; block.end < steps_.size(); ++block.end) {
    const Step& step = steps_[block.end];
    if (sightings_[block.end].varies || !footprint.add(step, objects)) break;
    if (known.insert(step.first).second)
      block.operands.push_back({step.first, objects[step.first]});
    if (fills_object_register(step)) {
      known.insert(step.result);
      block.results.push_back(objects[step.result]);
    }
  }
  block.words = footprint.words();
  block.keys = footprint.keys();
  return block;
}

}  // namespace guardjit
