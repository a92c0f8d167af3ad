// A random GPU lab in which every user always wants more, described without the product's types.
// Every size is a power of two, so that any fair division can be had by taking turns.
#pragma once

#include <string>
#include <vector>

#include "scheduler/model/specs.h"
#include "support/dice.h"

namespace fairshare {

// A node has so many units. A unit is one GPU, or as much of whichever kind the lab is short of.
inline constexpr int kUnitsOfANode = 8;
inline constexpr int kNoMax = 1 << 20;

struct Job {
  int units() const { return members * units_each; }

  int units_each = 1;
  int members = 1;
  unsigned pools = 0;  // A bit for each that it can use.
  absl::Duration longest;
  bool has_time_limit = false;
};

// A queue, or a user in a leaf.
struct Party {
  bool is_user() const { return job.pools != 0; }

  std::string name;  // A queue's is its path.
  int parent = -1;
  int weight = 1;
  int max = kNoMax;
  Job job;
};

struct Lab {
  int NodesIn(unsigned pools) const;
  Config QueueFile() const;
  std::vector<NodeSpec> Nodes() const;
  // With a priority and a weight that must not matter to other users.
  AppSpec AppOf(const Party& user, const Job& job, int64_t count, Dice& dice) const;

  std::vector<int> pool_sizes;
  std::vector<Party> parties;  // Parents come first.
  std::string scarce_kind;
  bool preempts = false;
};

Lab RandomLab(Dice& dice, bool preempts);
// Nodes are named after their pool.
inline unsigned PoolOf(const std::string& node) { return 1U << (node[0] - 'a'); }

}  // namespace fairshare
