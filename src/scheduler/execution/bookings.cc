#include "scheduler/execution/bookings.h"

#include <algorithm>

#include "scheduler/placement/misfit.h"

namespace fairshare {

void ListBookingsOf(Node& node, const Tables& tables) {
  node.bookings.clear();
  for (const auto& [name, booking] : tables.bookings) {
    if (Matches(booking.selector, node.facts.spec)) node.bookings.push_back(&booking);
  }
  std::ranges::stable_sort(node.bookings, {}, &Booking::from);
  node.picky = !node.bookings.empty() || !node.models.empty();
}

const Booking& Bookings::Add(Booking booking) {
  tables_.changes.bookings.push_back(booking.name);
  tables_.timers.Set({booking.until, TimerKind::kBooking});
  if (booking.stops_running) tables_.timers.Set({booking.from, TimerKind::kBooking});
  Booking& added = tables_.bookings[booking.name];
  added = std::move(booking);
  ReviewNodes();
  return added;
}

void Bookings::Remove(const std::string& name) {
  tables_.changes.bookings.push_back(name);
  const auto removed = tables_.bookings.extract(name);
  ReviewNodes();
}

void Bookings::ReviewNodes() {
  for (const auto& [id, node] : tables_.nodes.by_id()) {
    const bool had_any = !node->bookings.empty();
    ListBookingsOf(*node, tables_);
    if (!node->in_service() || (!had_any && node->bookings.empty())) continue;
    holds_.DropAllOn(*node);
    placer_.NoteRoom(*node);
  }
  holds_.NoteChange();
}

void Bookings::OnTimer() {
  for (auto next = tables_.bookings.begin(); next != tables_.bookings.end();) {
    const Booking& booking = (next++)->second;
    if (booking.until <= tables_.now) {
      Remove(booking.name);
    } else if (booking.stops_running && booking.from <= tables_.now) {
      for (const auto& [id, node] : tables_.nodes.by_id()) {
        if (std::ranges::count(node->bookings, &booking) == 0) continue;
        for (Allocation* const allocation : AllocationsOn(*node)) {
          if (allocation->facts.state == AllocationState::kRunning &&
              !IsOpenTo(booking, *allocation->request->leaf))
            executor_.Stop(*allocation, EndReason::kDrained);
        }
      }
    }
  }
}

}  // namespace fairshare
