#include "scheduler/contention/backfill.h"

#include <algorithm>

#include "base/duration.h"
#include "base/status.h"
#include "scheduler/contention/claims.h"
#include "scheduler/contention/precedence.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/placement/room.h"

namespace fairshare {

namespace {

// A command may take its grace to stop.
absl::Duration LongestStay(const Request& request, absl::Duration limit) {
  return limit + (request.spec.command == nullptr ? absl::ZeroDuration()
                                                  : request.leaf->settings.contention.grace);
}

}  // namespace

bool Backfill::MayPass(const Request& request, const Claim& claim) const {
  if (claim.seizes() || claim.request == &request) return false;
  const std::optional<absl::Duration>& limit = request.spec.time_limit;
  const bool ends_in_time = limit && claim.starts_by != absl::InfiniteFuture() &&
                            state_.now + LongestStay(request, *limit) <= claim.starts_by;
  return ends_in_time || Outranks(request, claim);
}

bool Backfill::MaxAllows(const Request& request) const {
  const Shape& shape = *request.shape;
  if (FindMaxBar(*request.leaf, shape, MaxCheck::kDespiteHolds).queue != nullptr) return false;
  for (const Queue* from = request.leaf; from != nullptr;) {
    const Queue* const barring = FindMaxBar(*from, shape, MaxCheck::kNow).queue;
    if (barring == nullptr) break;
    for (const auto& [id, claim] : state_.claims.by_id) {
      if (!claim.seizes() && IsWithin(*claim.request->leaf, *barring) && !MayPass(request, claim))
        return false;
    }
    from = barring->parent;
  }
  return true;
}

bool Backfill::TryGrant(Request& request) {
  const Shape& shape = *request.shape;
  if (state_.claims.by_id.empty()) return false;
  // Work on nodes that drain is in the usage but takes none of the capacity.
  if (state_.nodes.draining() == 0 &&
      !shape.total.FitsIn(state_.capacity - state_.tree.root().totals.usage(), shape.kinds))
    return false;
  work_ += std::ssize(state_.claims.by_id) / 4;
  bool passes_any = false;
  std::vector<Node*> nodes;
  for (const auto& [id, claim] : state_.claims.by_id) {
    if (!MayPass(request, claim)) continue;
    passes_any = true;
    work_ += std::ssize(claim.sites) / 4;
    for (const Site& site : claim.sites) {
      if (shape.amounts.FitsIn(Unused(*site.node), shape.kinds)) nodes.push_back(site.node);
    }
  }
  if (!passes_any || !MaxAllows(request)) return false;
  const auto may_pass = [&](const Claim& claim) { return MayPass(request, claim); };
  const Leeway leeway{nodes, nullptr, may_pass};
  const std::vector<Site> sites = state_.placer.siting().Find(request, &leeway);
  Grant(state_, request, sites);
  return !sites.empty();
}

absl::Status CheckDelaysNoHold(const State& state, const Request& request, absl::Duration limit) {
  if (state.claims.by_id.empty() || !request.spec.time_limit) return absl::OkStatus();
  for (const Allocation* const allocation : AllocationsOf(state, request)) {
    const Hold* const hold = PlainHoldOn(*allocation->node);
    if (hold == nullptr || allocation->facts.granted < hold->claim->since) continue;
    const absl::Duration allowed = hold->claim->starts_by - allocation->facts.granted;
    if (*request.spec.time_limit > allowed || LongestStay(request, limit) <= allowed) continue;
    return WrongState("allocation ", Number(allocation->facts.id),
                      " runs in room that is held for app ",
                      Number(hold->claim->request->app->id()), ", so it must end within ",
                      DurationText(allowed), " of its start");
  }
  return absl::OkStatus();
}

}  // namespace fairshare
