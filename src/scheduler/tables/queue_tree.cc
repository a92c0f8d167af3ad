#include "scheduler/tables/queue_tree.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/queue_path.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

// Keeps a typo in a huge tree from costing the loop a comparison with every path.
constexpr size_t kMostSuggestions = 1000;

uint64_t AgeOf(const std::unique_ptr<Queue>& queue) { return queue->age; }

}  // namespace

KindTable KindsOf(const Config& config) {
  KindTable kinds;
  for (const auto& [name, unit] : config.kinds) std::ignore = kinds.Declare(name, unit).value();
  return kinds;
}

QueueTree::QueueTree(const Config& config, const KindTable& kinds) : kinds_(kinds) {
  Reconfigure(config, {}, [](Queue& /*none*/) {});
}

std::string QueueTree::Source(int line) const { return absl::StrCat(file_, ":", line); }

Queue& QueueTree::Add(Queue* parent, std::string path, QueueSettings settings, bool leaf) {
  Queue& queue = *queues_.emplace_back(std::make_unique<Queue>());
  queue.parent = parent;
  queue.queue = &queue;
  queue.id = ++last_id_;
  queue.age = ++last_age_;
  queue.leaf = leaf;
  queue.path = std::move(path);
  if (parent != nullptr) parent->children.push_back(&queue);
  std::string lower = absl::AsciiStrToLower(queue.path);
  if (const auto past = absent_pasts_.extract(lower)) queue.past = past.mapped();
  by_lowercase_path_[std::move(lower)] = &queue;
  Configure(queue, std::move(settings));
  return queue;
}

void QueueTree::Configure(Queue& queue, QueueSettings settings) {
  ++version_;
  queue.settings = std::move(settings);
  queue.effective_weight = queue.settings.weight;
  queue.has_apps = queue.leaf && !queue.settings.divides_among_users();
  queue.has_history = queue.parent != nullptr && queue.parent->settings.half_life;
  any_preempts_ |= queue.settings.contention.preempts();
  if (queue.settings.half_life)
    shortest_half_life_ = std::min(shortest_half_life_, *queue.settings.half_life);
  bool has_percents = !queue.settings.min.percents.empty() || !queue.settings.max.percents.empty();
  with_percents_.erase(queue.id);
  with_driver_limits_.erase(queue.id);
  std::set<AccountKey> limited;
  for (const Limit& limit : queue.settings.limits) {
    limited.emplace(limit.holder, limit.name);
    has_percents |= !limit.max.percents.empty();
    if (limit.holder == Holder::kDrivers) with_driver_limits_[queue.id] = &queue;
  }
  // The others stay where they are, as accounts point at them.
  std::erase_if(queue.quotas, [&](const auto& quota) { return !limited.contains(quota.first); });
  if (has_percents) with_percents_[queue.id] = &queue;
  ResolveBounds(queue);
}

void QueueTree::Merge(const QueueSpec& spec, Queue* parent, const std::string& path) {
  Queue* queue = Exactly(path);
  if (queue == nullptr) {
    queue = &Add(parent, path, spec.settings, spec.is_leaf());
  } else {
    queue->age = ++last_age_;
    queue->leaf = spec.is_leaf();
    queue->path = path;
    queue->origin = QueueOrigin::kFile;
    Configure(*queue, spec.settings);
  }
  for (const QueueSpec& child : spec.children)
    Merge(child, queue, absl::StrCat(path, ".", child.settings.name));
}

void QueueTree::Reconfigure(const Config& config, const std::vector<Queue*>& doomed,
                            OnRemoval on_removal) {
  routing_ = config.routing;
  file_ = config.file;
  shortest_half_life_ = absl::InfiniteDuration();
  any_preempts_ = false;
  for (Queue* const queue : doomed) {
    Unlist(*queue, on_removal);
    queue->age = 0;
  }
  std::erase_if(queues_, [](const auto& queue) { return queue->age == 0; });
  Merge(config.root, nullptr, "root");
  for (const std::unique_ptr<Queue>& queue : queues_) {
    queue->children.clear();
    if (queue->origin != QueueOrigin::kCreated) continue;
    queue->age = ++last_age_;
    queue->path = absl::StrCat(queue->parent->path, ".", queue->settings.name);
    Configure(*queue,
              CreatedSettings(queue->parent->settings, queue->settings.name, queue->is_leaf()));
    maybe_idle_[queue->id] = queue.get();
  }
  std::ranges::sort(queues_, {}, AgeOf);
  for (const std::unique_ptr<Queue>& queue : queues_) {
    if (queue->parent != nullptr) queue->parent->children.push_back(queue.get());
  }
}

QueueSettings QueueTree::CreatedSettings(const QueueSettings& parent, std::string name, bool leaf) {
  QueueSettings settings =
      leaf && !parent.child_template.empty() ? parent.child_template.front() : parent.ForChild("");
  settings.name = std::move(name);
  if (!leaf) settings.child_template = parent.child_template;
  return settings;
}

Queue* QueueTree::Exactly(absl::string_view path) const {
  const auto found = by_lowercase_path_.find(QueueKey(path));
  return found == by_lowercase_path_.end() ? nullptr : found->second;
}

Queue& QueueTree::Nearest(absl::string_view path) const {
  if (Queue* const found = Exactly(path)) return *found;
  const size_t dot = path.rfind('.');
  return dot == absl::string_view::npos ? root() : Nearest(path.substr(0, dot));
}

Queue* QueueTree::Create(const std::string& path) {
  Queue* queue = &Nearest(path);
  if (queue->is_leaf() || queue->path.size() >= path.size() ||
      std::ranges::count(path, '.') > limits::kTreeDepth)
    return nullptr;
  const std::vector<std::string> names = absl::StrSplit(path.substr(queue->path.size() + 1), '.');
  if (queues_.size() + names.size() > limits::kQueues) return nullptr;
  for (const std::string& name : names) {
    const bool leaf = &name == &names.back();
    queue = &Add(queue, absl::StrCat(queue->path, ".", name),
                 CreatedSettings(queue->settings, name, leaf), leaf);
    queue->origin = QueueOrigin::kCreated;
  }
  // The app that it is for may yet be refused.
  maybe_idle_[queue->id] = queue;
  return queue;
}

Queue& QueueTree::LeafFor(const std::string& path, bool was_created,
                          const QueueSettings* last_settings) {
  if (root().is_leaf()) return root();
  if (Queue* const found = Exactly(path))
    return found->is_leaf() ? *found
                            : LeafFor(found->path + kLeafOfSplitQueue, false, last_settings);
  Queue* parent = &Nearest(path);
  const bool has_template = !parent->settings.child_template.empty();
  const bool is_child = parent->path.size() == path.rfind('.');
  if (was_created ? has_template || is_child : has_template && is_child) {
    if (Queue* const created = Create(path)) return *created;
  }
  if (parent->is_leaf()) parent = parent->parent;
  Queue& leaf =
      Add(parent, path,
          last_settings != nullptr ? *last_settings
                                   : parent->settings.ForChild(path.substr(path.rfind('.') + 1)),
          /*leaf=*/true);
  leaf.origin = QueueOrigin::kDraining;
  return leaf;
}

void QueueTree::NoteAppEntered(Queue& leaf, const std::string& user) {
  if (leaf.origin == QueueOrigin::kCreated && leaf.creator.empty())
    ++created_by_[leaf.creator = user];
}

void QueueTree::NoteAppLeft(Queue& leaf) {
  if (--leaf.apps > 0) return;
  if (leaf.origin != QueueOrigin::kFile) maybe_idle_[leaf.id] = &leaf;
  if (const std::string creator = std::exchange(leaf.creator, {});
      !creator.empty() && --created_by_[creator] == 0)
    created_by_.erase(creator);
}

size_t QueueTree::CreatedBy(const std::string& user) const {
  const auto found = created_by_.find(user);
  return found == created_by_.end() ? 0 : found->second;
}

void QueueTree::Unlist(Queue& queue, OnRemoval on_removal) {
  on_removal(queue);
  ++version_;
  const std::string lower = absl::AsciiStrToLower(queue.path);
  by_lowercase_path_.erase(lower);
  for (auto* const list : {&with_percents_, &with_driver_limits_, &maybe_idle_})
    list->erase(queue.id);
  if (queue.past.share > 0) absent_pasts_[lower] = queue.past;
}

void QueueTree::RemoveIdle(OnRemoval on_removal) {
  while (!maybe_idle_.empty()) {
    Queue& queue = *maybe_idle_.extract(maybe_idle_.begin()).mapped();
    if (queue.origin == QueueOrigin::kFile || queue.apps > 0 || !queue.children.empty()) continue;
    Unlist(queue, on_removal);
    std::erase(queue.parent->children, &queue);
    maybe_idle_[queue.parent->id] = queue.parent;
    queues_.erase(std::ranges::lower_bound(queues_, queue.age, {}, AgeOf));
  }
}

void QueueTree::KeepPast(const std::string& lowercase_path, const PastUsage& past) {
  Queue* const queue = Exactly(lowercase_path);
  (queue != nullptr ? queue->past : absent_pasts_[lowercase_path]) = past;
}

std::vector<std::string> QueueTree::ForgetOldPasts() {
  std::vector<std::string> paths;
  if (absent_pasts_.size() <= limits::kAbsentPasts) return paths;
  for (const auto& [path, past] : absent_pasts_) paths.push_back(path);
  std::ranges::stable_sort(paths, {},
                           [&](const std::string& path) { return absent_pasts_[path].at; });
  paths.resize(paths.size() / 2);
  for (const std::string& path : paths) absent_pasts_.erase(path);
  return paths;
}

Queue* QueueTree::Find(absl::string_view path) const {
  const std::string lower = QueueKey(path);
  auto found = by_lowercase_path_.find(lower);
  if (found == by_lowercase_path_.end()) found = by_lowercase_path_.find(BelowRoot(lower));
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
  return NotFound("there is no queue ", Quoted(path), Suggestion(FromRoot(path), paths));
}

std::vector<Queue*> QueueTree::SetCapacity(const Quantities& capacity) {
  const bool kinds_changed = capacity.Kinds() != capacity_kinds_;
  capacity_ = capacity;
  capacity_kinds_ = capacity.Kinds();
  scale_ = {};
  wholes_ = capacity;
  for (const Kind kind : capacity_kinds_& kinds_.models()) wholes_[kind] = capacity[kGpu];
  for (const Kind kind : capacity_kinds_) scale_[kind] = 1 / static_cast<double>(wholes_[kind]);
  if (kinds_changed) {
    for (const auto& queue : queues_) queue->min_kinds = queue->min.Kinds() & capacity_kinds_;
  }
  std::vector<Queue*> moved;
  for (const auto& [id, queue] : with_percents_) {
    ResolveBounds(*queue);
    moved.push_back(queue);
  }
  ++version_;
  return moved;
}

void QueueTree::ResolveBounds(Queue& queue) const {
  queue.max = Resolve(queue.settings.max, queue.max_kinds);
  queue.max_allocation = Resolve(queue.settings.max_allocation, queue.max_allocation_kinds);
  for (const Limit& limit : queue.settings.limits) {
    Quota& quota = queue.quotas[{limit.holder, limit.name}];
    quota.max_apps = limit.max_apps;
    quota.line = limit.line.number;
    if (limit.holder != Holder::kDrivers) {
      quota.max = Resolve(limit.max, quota.kinds);
      continue;
    }
    // Its amounts follow the steady share, in whatever kinds there come to be.
    for (Kind kind = 0; kind < kLanes; ++kind) quota.kinds.Add(kind);
  }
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

QueueSettings SettingsToDrainUnder(const Queue& leaf) {
  QueueSettings kept = leaf.settings;
  for (const Queue* at = leaf.parent; at != nullptr && at->parent != nullptr; at = at->parent) {
    if (kept.max.empty()) kept.max = at->settings.max;
    if (kept.limits.empty()) kept.limits = at->settings.limits;
  }
  return kept;
}

bool IsWithin(const Contender& contender, const Contender& ancestor) {
  const Contender* at = &contender;
  while (at != nullptr && at != &ancestor) at = at->parent;
  return at != nullptr;
}

}  // namespace fairshare
