#include "scheduler/tree/queue_tree.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

// Keeps a typo in a huge tree from costing the loop a comparison with every path.
constexpr size_t kMostSuggestions = 1000;

}  // namespace

QueueTree::QueueTree(const QueueSpec& root, const KindTable& kinds) : kinds_(kinds) {
  Add(root, nullptr, "root");
}

Queue& QueueTree::Add(const QueueSpec& spec, Queue* parent, std::string path) {
  Queue& queue = *queues_.emplace_back(std::make_unique<Queue>());
  queue.parent = parent;
  queue.age = ++last_age_;
  queue.leaf = spec.children.empty();
  queue.settings = spec.settings;
  queue.path = std::move(path);
  if (parent != nullptr) parent->children.push_back(&queue);
  by_lowercase_path_[absl::AsciiStrToLower(queue.path)] = &queue;
  if (!spec.settings.min.percents.empty() || !spec.settings.max.percents.empty()) {
    with_percents_.push_back(&queue);
  }
  ResolveBounds(queue);
  for (const QueueSpec& child : spec.children)
    Add(child, &queue, absl::StrCat(queue.path, ".", child.settings.name));
  return queue;
}

Queue& QueueTree::LeafOrDraining(const std::string& path) {
  const auto exactly = [&](absl::string_view wanted) -> Queue* {
    const auto found = by_lowercase_path_.find(absl::AsciiStrToLower(wanted));
    return found == by_lowercase_path_.end() ? nullptr : found->second;
  };
  if (root().is_leaf()) return root();
  if (Queue* const found = exactly(path)) {
    return found->is_leaf() ? *found : LeafOrDraining(found->path + ".(draining)");
  }
  Queue* parent = nullptr;
  for (absl::string_view above = path; parent == nullptr || parent->is_leaf();
       parent = exactly(above)) {
    const size_t dot = above.rfind('.');
    above = dot == absl::string_view::npos ? "root" : above.substr(0, dot);
  }
  Queue& leaf = Add(
      {.settings = {.name = path.substr(path.rfind('.') + 1), .policy = parent->settings.policy}},
      parent, path);
  leaf.draining = true;
  return leaf;
}

void QueueTree::NoteAppLeft(Queue& leaf) {
  if (--leaf.apps == 0 && leaf.draining) idle_.push_back(&leaf);
}

bool QueueTree::RemoveIdle() {
  if (idle_.empty()) return false;
  for (Queue* const queue : std::exchange(idle_, {})) {
    std::erase(queue->parent->children, queue);
    by_lowercase_path_.erase(absl::AsciiStrToLower(queue->path));
    queues_.erase(std::ranges::lower_bound(queues_, queue->age, {},
                                           [](const auto& other) { return other->age; }));
  }
  return true;
}

Queue* QueueTree::Find(absl::string_view path) const {
  const std::string lower = absl::AsciiStrToLower(path);
  auto found = by_lowercase_path_.find(lower);
  if (found == by_lowercase_path_.end()) found = by_lowercase_path_.find("root." + lower);
  return found == by_lowercase_path_.end() ? nullptr : found->second;
}

absl::StatusOr<Queue*> QueueTree::Require(absl::string_view path) const {
  if (Queue* const queue = Find(path)) return queue;
  std::vector<std::string> paths;
  for (size_t i = 0; i < std::min(queues_.size(), kMostSuggestions); ++i) {
    if (queues_[i]->settings.name == path.substr(path.rfind('.') + 1)) {
      paths = {queues_[i]->path};
      break;
    }
    paths.push_back(queues_[i]->path);
  }
  const std::string full =
      absl::StrCat(absl::StartsWithIgnoreCase(path, "root.") ? "" : "root.", path);
  return NotFound("there is no queue ", Quoted(path), Suggestion(full, paths));
}

std::vector<Queue*> QueueTree::SetCapacity(const Quantities& capacity) {
  const bool kinds_changed = capacity.Kinds() != capacity_kinds_;
  capacity_ = capacity;
  capacity_kinds_ = capacity.Kinds();
  scale_ = {};
  for (const Kind kind : capacity_kinds_) scale_[kind] = 1 / static_cast<double>(capacity[kind]);
  if (kinds_changed) {
    for (const auto& queue : queues_) queue->min_kinds = queue->min.Kinds() & capacity_kinds_;
  }
  std::vector<Queue*> moved;
  for (Queue* const queue : with_percents_) {
    const Quantities old_max = queue->max;
    ResolveBounds(*queue);
    if (queue->max != old_max) moved.push_back(queue);
  }
  return moved;
}

void QueueTree::ResolveBounds(Queue& queue) const {
  queue.max = Resolve(queue.settings.max, queue.max_kinds);
  queue.min = Resolve(queue.settings.min, queue.min_kinds);
  queue.min_kinds = queue.min.Kinds() & capacity_kinds_;
}

Quantities QueueTree::Resolve(const Bound& bound, KindSet& named) const {
  Quantities amounts = kinds_.ToQuantities(bound.amounts).value();
  named = {};
  for (const auto& [name, amount] : bound.amounts) named.Add(kinds_.Require(name).value());
  for (const auto& [name, percent] : bound.percents) {
    const Kind kind = kinds_.Require(name).value();
    named.Add(kind);
    // In whole numbers, so that 29% of 100 cores is 29 and not a hair less.
    constexpr int64_t kSteps = 1'000'000;
    const __int128_t part = __int128_t{capacity_[kind]} * std::llround(percent * kSteps);
    amounts[kind] = static_cast<int64_t>(part / kSteps / 100);
  }
  return amounts;
}

bool IsWithin(const Queue& queue, const Queue& ancestor) {
  const Queue* at = &queue;
  while (at != nullptr && at != &ancestor) at = at->parent;
  return at != nullptr;
}

}  // namespace fairshare
