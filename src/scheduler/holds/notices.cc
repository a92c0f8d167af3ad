#include "scheduler/holds/notices.h"

#include <utility>

#include "scheduler/accounting/ledger.h"

namespace fairshare {

namespace {

constexpr size_t kMostNoticeEvents = 16;

void AnnounceNotice(Changes& changes, Allocation& allocation) {
  EventLog<Allocation>& log = allocation.request->app->events;
  std::vector<uint64_t>& events = allocation.facts.notice.Write().events;
  if (events.size() == kMostNoticeEvents) {
    log.ForgetThrough(events[1]);
    events.erase(events.begin(), events.begin() + 2);
  }
  changes.NoteEvent(allocation, events.emplace_back());
}

}  // namespace

void GiveNotice(Changes& changes, Allocation& allocation, Notice notice) {
  if (allocation.leaving()) return;
  Notice& kept = allocation.facts.notice.Write();
  notice.events = std::move(kept.events);
  kept = std::move(notice);
  if (kept.reason == EndReason::kPreempted) {
    allocation.node->untold_warnings.push_back(allocation.facts.id);
    changes.NoteOrders(*allocation.node);
  }
  Ledger::PushUpLeaving(*allocation.request, 1);
  AnnounceNotice(changes, allocation);
}

void GiveDrainNotice(Changes& changes, Allocation& allocation) {
  const std::optional<Drain>& drain = allocation.node->facts.drain;
  if (drain && drain->deadline != absl::InfiniteFuture())
    GiveNotice(changes, allocation, {.reason = EndReason::kDrained, .deadline = drain->deadline});
}

void Spare(Changes& changes, Allocation& allocation, EndReason reason) {
  if (!HasNotice(allocation, reason)) return;
  std::erase(allocation.node->untold_warnings, allocation.facts.id);
  Ledger::PushUpLeaving(*allocation.request, -1);
  AnnounceNotice(changes, allocation);
  GiveDrainNotice(changes, allocation);
}

}  // namespace fairshare
