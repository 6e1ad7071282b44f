// Many guard programs merged into one decision tree.
//
// A compiler asks the same questions in the same order until an answer differs, so its programs
// share prefixes. A shared prefix runs once, and where programs part ways by the value, type, dtype
// or identity of one register, a hash picks the way.
#pragma once

#include <vector>

#include "guards/memo.h"
#include "guards/program.h"

namespace guardjit {

// Immutable but for its memos. It borrows the steps of its programs, which must outlive it.
class GuardTree {
 public:
  GuardTree() = default;
  explicit GuardTree(std::span<const GuardProgram* const> programs);

  RegisterCounts register_counts() const { return counts_; }

  // Offers `accept` the position of each program that passes, with the registers as that program
  // leaves them, until it returns true.
  template <typename Accept>
  [[gnu::always_inline]] Verdict search(Registers& registers, Accept accept) const {
    return search(root_, registers, accept);
  }

 private:
  struct Node;

  // Children that begin with the same keyed check of the same register, or with unkeyed steps.
  struct Fork {
    std::vector<Node> children;
    // Open addressing over positions in `children`, plus one. Empty if they are tried in turn.
    std::vector<uint32_t> buckets;

    size_t first_bucket(size_t hash) const {
      return (hash * 0x9E3779B97F4A7C15ULL >> 32) & (buckets.size() - 1);
    }
    size_t next_bucket(size_t bucket) const { return (bucket + 1) & (buckets.size() - 1); }
    void index();
  };

  struct Node {
    std::span<const Step> steps;  // Empty only at the root.
    std::unique_ptr<Memo> memo;   // Of those steps, or null.
    std::vector<Fork> forks;
    std::vector<uint32_t> ends;  // The programs that have no further step.
  };

  class Builder;

  template <typename Accept>
  [[gnu::always_inline]] static Verdict search(const Node& node, Registers& registers,
                                               Accept& accept) {
    const size_t filled = registers.objects.size();
    const Step* stopped;
    Verdict verdict = Verdict::kPass;
    if (!node.steps.empty()) {
      verdict = node.memo ? node.memo->run(registers) : run_steps(node.steps, registers, stopped);
    }
    if (verdict == Verdict::kPass) {
      for (const Fork& fork : node.forks) {
        if ((verdict = search(fork, registers, accept)) != Verdict::kFail) return verdict;
      }
      for (uint32_t program : node.ends) {
        if (accept(program)) return Verdict::kPass;
      }
      verdict = Verdict::kFail;
    }
    registers.objects.truncate(filled);
    return verdict;
  }

  template <typename Accept>
  [[gnu::noinline]] static Verdict search(const Fork& fork, Registers& registers, Accept& accept) {
    if (!check_stack()) return Verdict::kError;
    Verdict verdict = Verdict::kFail;
    if (!fork.buckets.empty()) {
      if (auto hash = hash_of_found(fork.children[0].steps[0], registers)) {
        size_t bucket = fork.first_bucket(*hash);
        for (; verdict == Verdict::kFail && fork.buckets[bucket];
             bucket = fork.next_bucket(bucket)) {
          const Node& child = fork.children[fork.buckets[bucket] - 1];
          if (child.steps[0].hash == *hash) verdict = search(child, registers, accept);
        }
        return verdict;
      }
      verdict = verdict_of_failure();
    }
    for (size_t i = 0; verdict == Verdict::kFail && i < fork.children.size(); ++i) {
      verdict = search(fork.children[i], registers, accept);
    }
    return verdict;
  }

  Node root_;
  RegisterCounts counts_;
};

}  // namespace guardjit
