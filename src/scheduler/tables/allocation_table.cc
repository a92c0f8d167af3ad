#include "scheduler/tables/allocation_table.h"

namespace fairshare {

std::vector<Allocation*> AllocationsOf(const App& app) {
  std::vector<Allocation*> found;
  for (Allocation* at = app.newest; std::ssize(found) < app.totals.running(); at = at->older) {
    if (at->facts.state != AllocationState::kEnded) found.push_back(at);
  }
  std::ranges::reverse(found);
  return found;
}

std::vector<Allocation*> AllocationTable::Of(const Request& request) const {
  std::vector<Allocation*> found;
  for (uint64_t id = Number(request.first_member);
       request.gang && id <= Number(request.last_member); ++id) {
    Allocation* const member = Find(AllocationId{id});
    if (member != nullptr && member->facts.state != AllocationState::kEnded)
      found.push_back(member);
  }
  if (request.gang) return found;
  for (Allocation* at = request.app->newest; std::ssize(found) < request.running; at = at->older) {
    if (at->request == &request && at->facts.state != AllocationState::kEnded) found.push_back(at);
  }
  std::ranges::reverse(found);
  return found;
}

// The order of the node's own list depends on its history.
std::vector<Allocation*> AllocationsOn(const Node& node) {
  std::vector<Allocation*> found = node.allocations;
  std::ranges::sort(found, {}, [](const Allocation* allocation) { return allocation->facts.id; });
  return found;
}

}  // namespace fairshare
