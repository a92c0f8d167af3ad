// The waiting work in the order in which it would be granted, were there room for all.
#pragma once

#include <vector>

#include "scheduler/planning/view.h"

namespace fairshare {

struct Place {
  ShapeGroup* group = nullptr;
  // Earlier work of the same contender waits for the same nodes, and nothing is held for it.
  bool behind_own = false;
  OrderKey key;
};

// Who is left out of the line.
struct LineFilter {
  absl::FunctionRef<bool(const Contender&)> admits;
  // Whether the later work of the group's contender, for the same nodes, need not be listed.
  absl::FunctionRef<bool(const ShapeGroup&)> shadows;
  ShapeGroup* always = nullptr;
};

// Identical requests have one place, that of the first for which not all is held. Work that a max
// or a limit bars is listed too. It adds what it does to `work`.
std::vector<Place> Line(const PlanningView& view, const LineFilter& filter, int64_t& work);

// The first of the group's requests, in its order, of which that is true. Null if there is none.
Request* FirstRequest(const ShapeGroup& group, absl::FunctionRef<bool(const Request&)> is_wanted);
inline Request* FirstUnheld(const ShapeGroup& group) {
  return FirstRequest(group, [](const Request& request) { return request.held < request.pending; });
}

}  // namespace fairshare
