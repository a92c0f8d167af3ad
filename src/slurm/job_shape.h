// Works out on how many nodes a job runs, what it needs on each, and which nodes will do.
#pragma once

#include "api/specs.h"
#include "slurm/cluster.h"

namespace fairshare::slurm {

struct JobShape {
  int nodes() const { return static_cast<int>(tasks.size()); }

  std::vector<int> tasks;  // On each node.
  NamedAmounts resources;  // The same on each.
  Selector selector;
  std::string partition;
};

absl::StatusOr<JobShape> ShapeOf(const Arguments& options, const Cluster& cluster);

// So many over so many nodes, evenly, with the larger numbers first.
std::vector<int> Dealt(int tasks, int nodes);
inline int RoundedUp(int whole, int parts) { return (whole + parts - 1) / parts; }

// "a100:2" or "2", as an amount of the kind "gpu:a100" or "gpu".
std::optional<std::pair<std::string, int>> ParseGpus(const std::string& text);
// What --gres or --gpus-per-node give.
absl::StatusOr<NamedAmounts> GresOf(const Arguments& options);
// Of any model.
int GpusIn(const NamedAmounts& amounts);

// Says "Invalid --time specification" as Slurm does, and fails.
absl::Status BadValue(const std::string& option);

}  // namespace fairshare::slurm
