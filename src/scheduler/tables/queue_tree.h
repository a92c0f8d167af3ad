// The queues with their settings, and the size of the cluster that they divide.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "resources/kind_table.h"
#include "scheduler/model/queue.h"

namespace fairshare {

// The end of the path where a leaf's apps stay when it is made a parent.
inline constexpr const char* kLeafOfSplitQueue = ".(draining)";

class QueueTree {
 public:
  // Is told of each queue just before it is freed.
  using OnRemoval = absl::FunctionRef<void(Queue&)>;

  // `kinds` must know every kind that the config names, and outlive the tree.
  QueueTree(const Config& config, const KindTable& kinds);

  Queue& root() const { return *queues_.front(); }
  // By age: the file's in its order, then the others. Parents come before their children.
  const std::vector<std::unique_ptr<Queue>>& queues() const { return queues_; }
  const std::vector<RoutingRule>& routing() const { return routing_; }
  // "queues.yaml:14".
  std::string Source(int line) const;

  // The path may leave out "root." and matches in any letter case.
  Queue* Find(absl::string_view path) const;
  absl::StatusOr<Queue*> Require(absl::string_view path) const;
  // For a full path: that queue if it exists, else its nearest ancestor that does.
  Queue& Nearest(absl::string_view path) const;

  // Adds the leaf at this full path, and any missing parents, from the template above them. Returns
  // null if its nearest ancestor is a leaf or the tree would pass a limit.
  Queue* Create(const std::string& path);
  // The leaf for an app that already has this path. If the queue file has none, it is created if it
  // had been or its parent has a template, and otherwise one that drains is added under the nearest
  // parent. It has the `last_settings` of that path, if they are known.
  Queue& LeafFor(const std::string& path, bool was_created,
                 const QueueSettings* last_settings = nullptr);
  void NoteAppEntered(Queue& leaf, const std::string& user);
  void NoteAppLeft(Queue& leaf);
  // How many created leaves have apps, of which the first was this user's.
  size_t CreatedBy(const std::string& user) const;
  // Removes the created and draining queues that are empty.
  void RemoveIdle(OnRemoval on_removal);

  // Gives the tree the settings that a fresh start would. `doomed` queues, listed parents first,
  // must have no apps; all others outside the file are kept as created.
  void Reconfigure(const Config& config, const std::vector<Queue*>& doomed, OnRemoval on_removal);
  // The settings of a queue that routing creates under a parent with these.
  static QueueSettings CreatedSettings(const QueueSettings& parent, std::string name, bool leaf);

  const Quantities& capacity() const { return capacity_; }
  KindSet capacity_kinds() const { return capacity_kinds_; }
  // What a share of each kind is a part of. A GPU of a rare model counts for no more than another.
  const Quantities& wholes() const { return wholes_; }
  KindSet models() const { return kinds_.models(); }
  // 1 / capacity, or 0. It turns an amount into a share of the cluster.
  const RealQuantities& scale() const { return scale_; }
  // Works out percentages anew, and returns the queues that have a limit in percent.
  std::vector<Queue*> SetCapacity(const Quantities& capacity);

  // It rises whenever a queue comes or goes, or a setting or the capacity changes.
  uint64_t version() const { return version_; }
  const std::map<uint64_t, Queue*>& with_driver_limits() const { return with_driver_limits_; }
  bool any_preempts() const { return any_preempts_; }
  absl::Duration shortest_half_life() const { return shortest_half_life_; }

  // The past usage of a queue that is not there, by its lowercase path, for when it is back.
  void KeepPast(const std::string& lowercase_path, const PastUsage& past);
  // Forgets the older half of those if there are too many, and returns their paths.
  std::vector<std::string> ForgetOldPasts();

 private:
  Queue* Exactly(absl::string_view path) const;
  Queue& Add(Queue* parent, std::string path, QueueSettings settings, bool leaf);
  void Merge(const QueueSpec& spec, Queue* parent, const std::string& path);
  void Configure(Queue& queue, QueueSettings settings);
  void Unlist(Queue& queue, OnRemoval on_removal);
  void ResolveBounds(Queue& queue) const;
  Quantities Resolve(const Bound& bound, KindSet& named) const;

  const KindTable& kinds_;
  std::vector<std::unique_ptr<Queue>> queues_;
  absl::flat_hash_map<std::string, Queue*> by_lowercase_path_;
  std::vector<RoutingRule> routing_;
  std::string file_;
  // These three are by id.
  std::map<uint64_t, Queue*> with_percents_;
  std::map<uint64_t, Queue*> with_driver_limits_;
  std::map<uint64_t, Queue*> maybe_idle_;
  std::map<std::string, PastUsage> absent_pasts_;
  absl::flat_hash_map<std::string, size_t> created_by_;
  absl::Duration shortest_half_life_ = absl::InfiniteDuration();
  bool any_preempts_ = false;
  uint64_t last_id_ = 0;
  uint64_t last_age_ = 0;
  uint64_t version_ = 0;
  Quantities capacity_;
  KindSet capacity_kinds_;
  Quantities wholes_;
  RealQuantities scale_{};
};

// The built-in kinds and those that a checked config declares.
KindTable KindsOf(const Config& config);

// Those that a leaf keeps when it is taken out of the queue file. That must not free its work of
// its caps, and it may lose its parents too, so it takes the nearest max and limits on its path.
QueueSettings SettingsToDrainUnder(const Queue& leaf);

bool IsWithin(const Contender& contender, const Contender& ancestor);

}  // namespace fairshare
