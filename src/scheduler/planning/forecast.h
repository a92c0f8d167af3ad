// Where a request would have room soonest, if the room were held for it from now on.
#pragma once

#include <map>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "scheduler/planning/timeline.h"

namespace fairshare {

struct Outlook {
  bool IsSoonerThan(const Outlook& other) const;

  bool possible = false;
  std::vector<Site> sites;  // Empty if they are those that the hold has.
  // For the last member, as in Opening.
  absl::Duration wait;
  absl::Duration gap;
  bool certain = true;
  absl::Duration total_wait;  // Over all members. Only if it is not certain.
};

// Whether a plain hold for the request may stand before this one, on the same node.
bool MayGoBefore(const Request& request, const Hold& hold, absl::Time now);

class Forecast {
 public:
  // `own` is the plain hold that is to be judged or moved, or null. It adds what it does to `work`.
  Forecast(const PlanningView& view, const Request& request, const Hold* own, int64_t& work)
      : view_(view), request_(request), own_(own), work_(work) {}

  // On the nodes that the hold has.
  Outlook Current();

  struct Scope {
    Node* hint = nullptr;                      // A node that is worth a look.
    const std::vector<Node*>* only = nullptr;  // If these are all that can have become sooner.
    // Whose plain holds it may displace.
    enum Displaces : uint8_t { kNobody, kOutranked, kAnybody } displaces = kNobody;
    bool only_certain = false;
    bool needs_hint = false;  // That node must be among its sites.
    bool goes_before = true;  // Far holds, where it would be gone in time.
  };
  // Returns `to_beat` if nothing would be sooner.
  Outlook Best(Scope scope, const Outlook& to_beat = {});
  // Whether that has passed over a node for a hold that the request outranks.
  bool met_outranked() const { return met_outranked_; }

 private:
  // The openings of the nodes that share a label value.
  struct Offer {
    std::vector<Opening> openings;
    int64_t slots = 0;
  };

  Outlook Judge(const std::vector<Opening>& openings) const;
  std::vector<Site> Choose(const Outlook& outlook, std::vector<Opening>& openings,
                           const Node* needed) const;

  bool MayBeSoonerThan(const Outlook& other, const Scope& scope) const;
  bool IsOpen(const Node& node, const Scope& scope);
  void AddOpeningsOn(Node& node, int64_t most, std::vector<Opening>& openings);
  bool Consider(Node& node, const Scope& scope);
  void Gather(const Scope& scope);
  Outlook BestIn(const Scope& scope, Outlook to_beat);

  const PlanningView& view_;
  const Request& request_;
  const Hold* own_;
  int64_t& work_;
  absl::flat_hash_set<const Node*> seen_;
  std::map<absl::string_view, Offer> by_label_;
  int64_t slots_ = 0;  // The most under any one label value.
  bool met_outranked_ = false;
  bool went_before_ = false;
};

}  // namespace fairshare
