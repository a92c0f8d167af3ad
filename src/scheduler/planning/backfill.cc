#include "scheduler/planning/backfill.h"

#include "base/duration.h"
#include "base/status.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/holds/holds.h"
#include "scheduler/holds/precedence.h"
#include "scheduler/placement/room.h"

namespace fairshare {
namespace {

// A command may take its grace to stop.
absl::Duration LongestStay(const Request& request, absl::Duration limit) {
  return limit + (request.spec.command == nullptr ? absl::ZeroDuration()
                                                  : request.leaf->settings.contention.grace);
}

}  // namespace

bool Backfill::MayPass(const Request& request, const Hold& hold) const {
  if (hold.preempts() || hold.request == &request) return false;
  const std::optional<absl::Duration>& limit = request.spec.time_limit;
  const bool ends_in_time = limit && hold.starts_by != absl::InfiniteFuture() &&
                            context_.now() + LongestStay(request, *limit) <= hold.starts_by;
  return ends_in_time || Outranks(request, hold);
}

bool Backfill::MaxAllows(const Request& request) const {
  const Shape& shape = *request.shape;
  if (FindMaxBar(*request.leaf, shape, MaxCheck::kDespitePlainHolds)) return false;
  for (const Queue* from = request.leaf; from != nullptr;) {
    const Queue* const barring = FindMaxBar(*from, shape).queue;
    if (barring == nullptr) break;
    for (const auto& [id, hold] : context_.holds.by_id()) {
      if (!hold.preempts() && IsWithin(*hold.request->leaf, *barring) && !MayPass(request, hold))
        return false;
    }
    from = barring->parent;
  }
  return true;
}

bool Backfill::TryGrant(Request& request) {
  const Shape& shape = *request.shape;
  if (context_.holds.by_id().empty()) return false;
  // Work on nodes that drain is in the usage but takes none of the capacity.
  if (context_.tables.nodes.draining() == 0 &&
      !shape.total.FitsIn(
          context_.tables.nodes.capacity() - context_.tables.tree.root().totals.usage(),
          shape.kinds))
    return false;
  work_ += std::ssize(context_.holds.by_id()) / 4;
  bool passes_any = false;
  std::vector<Node*> nodes;
  for (const auto& [id, hold] : context_.holds.by_id()) {
    if (!MayPass(request, hold)) continue;
    passes_any = true;
    work_ += std::ssize(hold.sites) / 4;
    for (const Site& site : hold.sites) {
      if (shape.amounts.FitsIn(Unused(*site.node), shape.kinds)) nodes.push_back(site.node);
    }
  }
  if (!passes_any || !MaxAllows(request)) return false;
  const auto may_pass = [&](const Hold& hold) { return MayPass(request, hold); };
  const Leeway leeway{nodes, nullptr, may_pass};
  const std::vector<Site> sites = context_.placer.chooser().Find(request, &leeway);
  context_.executor.Grant(request, sites);
  return !sites.empty();
}

absl::Status CheckDelaysNoHold(const AllocationTable& allocations, const Request& request,
                               absl::Duration limit) {
  if (!request.spec.time_limit) return absl::OkStatus();
  for (const Allocation* const allocation : allocations.Of(request)) {
    const NodeHold* const on_node = PlainHoldOn(*allocation->node);
    if (on_node == nullptr || allocation->facts.granted < on_node->hold->since) continue;
    const absl::Duration allowed = on_node->hold->starts_by - allocation->facts.granted;
    if (*request.spec.time_limit > allowed || LongestStay(request, limit) <= allowed) continue;
    return WrongState("allocation ", Number(allocation->facts.id),
                      " runs in room that is held for app ",
                      Number(on_node->hold->request->app->id()), ", so it must end within ",
                      DurationText(allowed), " of its start");
  }
  return absl::OkStatus();
}

}  // namespace fairshare
