// Grants until nothing more fits.
//
// When that point is reached, waiting work can come to fit in only three ways, and each leaves a
// mark for the search: a node gains room (it is listed here), work starts to wait (its group is
// untried), or a max lets go (its queue is reopened). So nothing is ever scanned.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "scheduler/accounting/ledger.h"
#include "scheduler/placement/node_index.h"
#include "scheduler/placement/search.h"
#include "scheduler/placement/shape_table.h"

namespace fairshare {

class Placer {
 public:
  Placer(const Tables& tables, Ledger& ledger)
      : tables_(tables), tree_(tables.tree), ledger_(ledger) {}

  using Granter = absl::FunctionRef<void(Request&, absl::Span<const Site>)>;
  // Is asked before a pick that passes over other work. True means that it has changed something,
  // so the search runs again.
  using Objector = absl::FunctionRef<bool(const Pick&)>;

  // The node has gained room, or takes work again.
  void NoteRoom(Node& node);
  // False if Place would certainly grant nothing.
  bool HasWork() const;
  // Calls `grant` for each pick. Returns false if it stopped because `budget`, counted in the
  // search's visits and the entries moved, ran out.
  bool Place(int64_t budget, Granter grant, Objector objects);
  NodeIndex& index() { return nodes_; }
  const NodeIndex& index() const { return nodes_; }
  ShapeTable& shapes() { return shapes_; }
  const ShapeTable& shapes() const { return shapes_; }
  NodeChooser& chooser() { return chooser_; }

  int64_t visits() const { return search_.visits(); }

 private:
  void Index(Node& node);
  Pick FindPick();
  int64_t work() const { return search_.visits() + ledger_.moved_asks(); }

  const Tables& tables_;
  const QueueTree& tree_;
  Ledger& ledger_;
  NodeIndex nodes_;
  ShapeTable shapes_{nodes_, ledger_};
  std::vector<Node*> newly_freed_;
  // All that have gained room since nothing last fitted. They are offered together: one at a time,
  // the first in line would lose every node but the first to work that may go anywhere.
  NodeOrder freed_;
  bool gaps_have_grown_ = false;
  NodeChooser chooser_{tables_, nodes_, ledger_};
  Search search_{tables_.now, nodes_, chooser_, freed_};
};

}  // namespace fairshare
