// Grants until nothing more fits.
//
// When that point is reached, waiting work can come to fit in only three ways, and each leaves a
// mark for the search: a node gains room (it is listed here), work starts to wait (its group is
// untried), or a max lets go (its queue is reopened). So nothing is ever scanned.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "scheduler/placement/node_index.h"
#include "scheduler/placement/search.h"
#include "scheduler/tree/ledger.h"

namespace fairshare {

class Placer {
 public:
  Placer(const QueueTree& tree, Ledger& ledger, NodeIndex& nodes)
      : tree_(tree), ledger_(ledger), nodes_(nodes), search_(nodes) {}

  // The node has gained room, or takes work again.
  void NoteRoom(Node& node);
  // False if Place would certainly grant nothing.
  bool HasWork() const;
  // Calls `grant` for each pick. Returns false if it stopped because `budget`, counted in the
  // search's visits, ran out.
  bool Place(int64_t budget, absl::FunctionRef<void(Request&, Node&)> grant);

  int64_t visits() const { return search_.visits(); }

 private:
  bool HasUntriedWork() const;

  const QueueTree& tree_;
  Ledger& ledger_;
  NodeIndex& nodes_;
  Search search_;
  std::vector<Node*> freed_;    // Since the present round began.
  std::vector<Node*> to_fill_;  // In the present round; the next one is last.
};

}  // namespace fairshare
