// Where a request would have room soonest, if the room were held for it from now on.
//
// Work with a time limit is taken to end then. For other work nothing is known, so the wait is
// guessed from how much of the node is lacking.
#pragma once

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "scheduler/planning/context.h"

namespace fairshare {

struct Outlook {
  bool known() const { return starts_by != absl::InfiniteFuture(); }
  bool IsSoonerThan(const Outlook& other) const;

  bool possible = false;
  std::vector<Site> sites;  // Empty if they are those that the hold has.
  absl::Time starts_by = absl::InfiniteFuture();
  absl::Duration wait;        // For the last member.
  absl::Duration total_wait;  // Over all members. Only if the start is not known.
};

// When it ends at the latest, or the infinite future.
absl::Time LatestEnd(const Allocation& allocation, absl::Time now);

class Forecast {
 public:
  // `own` is the plain hold that is to be judged or moved, or null. It adds what it does to
  // `work`.
  Forecast(const PlanningView& view, NodeIndex& index, const Request& request, const Hold* own,
           int64_t& work)
      : view_(view), index_(index), request_(request), own_(own), work_(work) {}

  // On the nodes that the hold has.
  Outlook Current();

  struct Scope {
    Node* hint = nullptr;    // A node that is worth a look.
    bool displaces = false;  // Nodes that hold for other plain holds will do too.
    bool only_known = false;
  };
  // Returns `to_beat` if nothing would be sooner.
  Outlook Best(const Scope& scope, Outlook to_beat = {});

 private:
  // Room for so many more members on a node.
  struct Opening {
    Site site;
    absl::Duration wait;
    bool known = true;
  };

  // The openings of the nodes that share a label value.
  struct Offer {
    std::vector<Opening> openings;
    int64_t slots = 0;
  };

  void AddOpenings(Node& node, int64_t most, std::vector<Opening>& openings);
  Outlook Judge(const std::vector<Opening>& openings) const;
  std::vector<Site> Choose(const Outlook& outlook, std::vector<Opening>& openings) const;
  void Consider(Node& node, const Scope& scope);
  void Gather(const Scope& scope);

  const PlanningView& view_;
  NodeIndex& index_;
  const Request& request_;
  const Hold* own_;
  int64_t& work_;
  absl::flat_hash_set<const Node*> seen_;
  std::map<absl::string_view, Offer> by_label_;
  int64_t slots_ = 0;  // The most under any one label value.
  // Of one node. They are kept for their capacity.
  absl::InlinedVector<std::pair<absl::Time, const Allocation*>, 8> ends_;
  std::vector<const Allocation*> endless_;
};

}  // namespace fairshare
