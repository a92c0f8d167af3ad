#include "scheduler/execution/orders.h"

#include <algorithm>

#include "scheduler/holds/notices.h"
#include "scheduler/placement/room.h"

namespace fairshare {
namespace {

constexpr size_t kOrderBytes = size_t{1} << 20;
constexpr size_t kBytesPerStart = 1024;

size_t EncodedBytes(const Command* command) {
  if (command == nullptr) return 0;
  size_t bytes = command->OtherBytes() + command->environment.Bytes();
  for (const std::string& argument : command->arguments) bytes += argument.size() + 2;

  return bytes;
}

}  // namespace

void RepeatOrders(Node& node) {
  node.told_through = node.confirmed_through;
  std::vector<AllocationId>& stops = node.untold_stops;
  stops.insert(stops.end(), node.told_stops.begin(), node.told_stops.end());
  node.told_stops.clear();
  for (const auto& [id, room] : node.leftovers) stops.push_back(id);
  node.untold_warnings.clear();
  node.untold_limits.clear();
  for (const Allocation* const allocation : node.allocations) {
    const AllocationFacts& facts = allocation->facts;
    if (facts.state == AllocationState::kStopping) stops.push_back(facts.id);
    if (HasNotice(*allocation, EndReason::kPreempted)) node.untold_warnings.push_back(facts.id);
    if (facts.timed_by_node && allocation->request->spec.time_limit)
      node.untold_limits.push_back(facts.id);
  }
  std::ranges::sort(node.untold_warnings);
  std::ranges::sort(stops);
  stops.erase(std::ranges::unique(stops).begin(), stops.end());
}

void TakeOrders(const AllocationTable& allocations, Node& node, Orders& orders) {
  orders.start.clear();
  orders.stop.clear();
  orders.warn.clear();
  orders.limits.clear();
  orders.more = false;

  // Until it has said what it runs, any order could be wrong.
  if (!node.must_register) {
    std::swap(orders.stop, node.untold_stops);
    std::swap(orders.warn, node.untold_warnings);
    for (const AllocationId id : node.untold_limits) {
      if (const Allocation* const allocation = allocations.Find(id))
        orders.limits.push_back(allocation);
    }
    node.untold_limits.clear();
    node.told_stops.insert(node.told_stops.end(), orders.stop.begin(), orders.stop.end());
    std::vector<AllocationId>& starts = node.unconfirmed_starts;
    auto kept = std::ranges::upper_bound(starts, node.told_through);
    auto next = kept;
    // Only after a restore from a backup can work that was forgotten be in the way of a grant.
    const bool must_stop_first =
        !node.leftovers.empty() && !Quantities().FitsIn(Unused(node), node.kinds);
    for (size_t bytes = 0; !must_stop_first && next != starts.end() && bytes < kOrderBytes;
         ++next) {
      node.told_through = *next;
      const Allocation* const allocation = allocations.Find(*next);
      if (allocation == nullptr || allocation->facts.state != AllocationState::kRunning) continue;
      orders.start.push_back(allocation);
      bytes += kBytesPerStart + EncodedBytes(allocation->request->spec.command.get());
      *kept++ = *next;
    }

    orders.more = !must_stop_first && next != starts.end();
    starts.erase(kept, next);
  }
  node.ever_told_through = std::max(node.ever_told_through, node.told_through);
  orders.cursor = std::max(node.told_through, node.confirmed_through);
}

}  // namespace fairshare
