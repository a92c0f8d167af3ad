// Chooses the nodes for a request's next allocation or gang, where the first with room will not do.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "scheduler/accounting/ledger.h"
#include "scheduler/placement/node_index.h"
#include "scheduler/tables/tables.h"

namespace fairshare {

// The held room that a request may use.
struct Leeway {
  absl::Span<Node* const> nodes;  // Where that is. These are tried first.
  const Hold* own = nullptr;
  // Other holds whose room it may take.
  absl::FunctionRef<bool(const Hold&)> may_pass;
};

class NodeChooser {
 public:
  NodeChooser(const Tables& tables, NodeIndex& nodes, Ledger& ledger)
      : tables_(tables), nodes_(nodes), ledger_(ledger) {}

  // Room that is free now, gaps in holds included, or nothing. It does not look at maxes and
  // limits, except for volumes.
  std::vector<Site> Find(const Request& request, const Leeway* leeway = nullptr);
  // False if the gaps and the room that nobody holds could not take `count` allocations, even were
  // they no gang.
  bool MayHaveRoomFor(const Request& request, int64_t count);
  // Nodes looked at so far.
  int64_t visits() const { return visits_; }

  // Whether a node with room has no objection to the group.
  bool Consents(Node& node, const ShapeGroup& group);

 private:
  std::vector<Site> FindIn(const NodePool& pool, const Request& request, const Leeway* leeway);
  bool MayHaveRoomByNow(const Request& request, const Leeway* leeway);
  int64_t SlotsOn(Node& node, const Request& request, const Leeway* leeway);

  const Tables& tables_;
  NodeIndex& nodes_;
  Ledger& ledger_;
  int64_t objections_ = 0;
  int64_t visits_ = 0;
};

}  // namespace fairshare
