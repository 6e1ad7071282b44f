#include "guards/tree.h"

#include <bit>
#include <numeric>
#include <tuple>

namespace guardjit {
namespace {

// Orders steps so that those of one fork are adjacent, and within it those that may be the same.
auto sort_key(const Step& step) {
  return std::tuple(step.keyed, step.op, step.first, step.second, step.hash, step.number);
}

bool share_a_fork(const Step& left, const Step& right) {
  if (!left.keyed || !right.keyed) return left.keyed == right.keyed;
  return left.op == right.op && left.first == right.first;
}

}  // namespace

// Works from a list, not by recursion, since a chain of comparisons makes a deep tree.
class GuardTree::Builder {
 public:
  explicit Builder(std::span<const GuardProgram* const> programs)
      : programs_(programs), order_(programs.size()) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  void build(Node& root) {
    pending_.push_back({&root, order_, 0});
    while (!pending_.empty()) {
      const Task task = pending_.back();
      pending_.pop_back();
      fill(task);
    }
  }

 private:
  using Group = std::span<uint32_t>;

  // Programs that agree on their first `depth` steps, and the node for what follows.
  struct Task {
    Node* node;
    Group group;
    size_t depth;
  };

  std::span<const Step> steps_of(uint32_t program) const { return programs_[program]->steps(); }

  size_t end_of_agreement(Group group, size_t depth) const {
    const std::span<const Step> model = steps_of(group[0]);
    size_t end = model.size();
    for (uint32_t program : group.subspan(1)) {
      const std::span<const Step> steps = steps_of(program);
      size_t at = depth;
      while (at < std::min(end, steps.size()) && same_step(model[at], steps[at])) ++at;
      end = at;
    }
    return end;
  }

  // Splits programs by their step at `depth`.
  std::vector<Group> split(Group group, size_t depth) const {
    auto key = [&](uint32_t program) { return sort_key(steps_of(program)[depth]); };
    std::stable_sort(group.begin(), group.end(),
                     [&](uint32_t left, uint32_t right) { return key(left) < key(right); });
    std::vector<Group> parts;
    while (!group.empty()) {
      const uint32_t model = group[0];
      size_t size = 1;
      for (size_t i = 1; i < group.size() && key(group[i]) == key(model); ++i) {
        if (same_step(steps_of(model)[depth], steps_of(group[i])[depth])) {
          std::swap(group[size++], group[i]);
        }
      }
      parts.push_back(group.first(size));
      group = group.subspan(size);
    }
    return parts;
  }

  void fill(const Task& task) {
    Node& node = *task.node;
    // A child's first step, already in `steps`, is known to be shared.
    const size_t end = end_of_agreement(task.group, task.depth + node.steps.size());
    node.steps = steps_of(task.group[0]).subspan(task.depth, end - task.depth);
    node.memo = Memo::make(node.steps);
    const auto longer = std::partition(task.group.begin(), task.group.end(),
                                       [&](uint32_t each) { return steps_of(each).size() == end; });
    node.ends.assign(task.group.begin(), longer);

    const std::vector<Group> parts = split(Group(longer, task.group.end()), end);
    for (Group part : parts) {
      const std::span<const Step> first = steps_of(part[0]).subspan(end, 1);
      if (node.forks.empty() || !share_a_fork(node.forks.back().children[0].steps[0], first[0])) {
        node.forks.emplace_back();
      }
      node.forks.back().children.emplace_back().steps = first;
    }
    auto part = parts.begin();
    for (Fork& fork : node.forks) {
      fork.index();
      for (Node& child : fork.children) pending_.push_back({&child, *part++, end});
    }
  }

  std::span<const GuardProgram* const> programs_;
  std::vector<uint32_t> order_;
  std::vector<Task> pending_;
};

void GuardTree::Fork::index() {
  if (children.size() < 2 || !children[0].steps[0].keyed) return;
  buckets.resize(std::bit_ceil(3 * children.size()));
  for (uint32_t child = 0; child < children.size(); ++child) {
    size_t bucket = first_bucket(children[child].steps[0].hash);
    while (buckets[bucket] != 0) bucket = next_bucket(bucket);
    buckets[bucket] = child + 1;
  }
}

GuardTree::GuardTree(std::span<const GuardProgram* const> programs) {
  for (const GuardProgram* program : programs) {
    counts_.objects = std::max(counts_.objects, program->register_counts().objects);
    counts_.integers = std::max(counts_.integers, program->register_counts().integers);
  }
  if (!programs.empty()) Builder(programs).build(root_);
}

}  // namespace guardjit
