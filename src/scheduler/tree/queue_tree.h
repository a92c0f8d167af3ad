// The queues with their settings, and the size of the cluster that they divide.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "resources/kind_table.h"
#include "scheduler/model/queue.h"
#include "scheduler/model/specs.h"

namespace fairshare {

class QueueTree {
 public:
  // `kinds` must know every kind that the specs name, and outlive the tree.
  QueueTree(const QueueSpec& root, const KindTable& kinds);

  Queue& root() const { return *queues_.front(); }
  // Parents come before their children.
  const std::vector<std::unique_ptr<Queue>>& queues() const { return queues_; }

  // The path may leave out "root." and matches in any letter case.
  Queue* Find(absl::string_view path) const;
  absl::StatusOr<Queue*> Require(absl::string_view path) const;

  // The leaf for stored apps of this path. If the queue file has none, one that drains is added
  // under the nearest parent.
  Queue& LeafOrDraining(const std::string& path);
  void NoteAppLeft(Queue& leaf);
  // Removes the draining queues that have emptied, and returns whether there were any.
  bool RemoveIdle();

  const Quantities& capacity() const { return capacity_; }
  KindSet capacity_kinds() const { return capacity_kinds_; }
  // 1 / capacity, or 0. It turns an amount into a share of the cluster.
  const RealQuantities& scale() const { return scale_; }

  // Works out percentages anew, and returns the queues whose max moved.
  std::vector<Queue*> SetCapacity(const Quantities& capacity);

 private:
  Queue& Add(const QueueSpec& spec, Queue* parent, std::string path);
  void ResolveBounds(Queue& queue) const;
  Quantities Resolve(const Bound& bound, KindSet& named) const;

  const KindTable& kinds_;
  std::vector<std::unique_ptr<Queue>> queues_;
  absl::flat_hash_map<std::string, Queue*> by_lowercase_path_;
  std::vector<Queue*> with_percents_;
  std::vector<Queue*> idle_;
  uint64_t last_age_ = 0;
  Quantities capacity_;
  KindSet capacity_kinds_;
  RealQuantities scale_{};
};

bool IsWithin(const Queue& queue, const Queue& ancestor);

}  // namespace fairshare
