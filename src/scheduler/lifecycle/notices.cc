#include "scheduler/lifecycle/notices.h"

#include <utility>

#include "scheduler/lifecycle/allocations.h"

namespace fairshare {

namespace {

constexpr size_t kMostNoticeEvents = 16;

void AnnounceNotice(State& state, Allocation& allocation) {
  EventLog<Allocation>& log = allocation.request->app->events;
  std::vector<uint64_t>& events = allocation.facts.notice.Write().events;
  if (events.size() == kMostNoticeEvents) {
    log.ForgetThrough(events[1]);
    events.erase(events.begin(), events.begin() + 2);
  }
  Announce(state, allocation, events.emplace_back());
}

}  // namespace

void GiveNotice(State& state, Allocation& allocation, Notice notice) {
  if (allocation.leaving()) return;
  Notice& kept = allocation.facts.notice.Write();
  notice.events = std::move(kept.events);
  kept = std::move(notice);
  if (kept.reason == EndReason::kPreempted) {
    allocation.node->warned = true;
    allocation.node->untold_warnings.push_back(allocation.facts.id);
    state.changes.NoteOrders(*allocation.node);
  }
  Ledger::PushUpLeaving(*allocation.request, 1);
  AnnounceNotice(state, allocation);
}

void GiveDrainNotice(State& state, Allocation& allocation) {
  const std::optional<Drain>& drain = allocation.node->facts.drain;
  if (drain && drain->deadline != absl::InfiniteFuture())
    GiveNotice(state, allocation, {.reason = EndReason::kDrained, .deadline = drain->deadline});
}

void Spare(State& state, Allocation& allocation, EndReason reason) {
  if (!HasNotice(allocation, reason)) return;
  std::erase(allocation.node->untold_warnings, allocation.facts.id);
  Ledger::PushUpLeaving(*allocation.request, -1);
  AnnounceNotice(state, allocation);
  GiveDrainNotice(state, allocation);
}

}  // namespace fairshare
