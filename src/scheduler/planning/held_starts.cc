#include <vector>

#include "scheduler/accounting/limits.h"
#include "scheduler/holds/holds.h"
#include "scheduler/planning/hold_plan.h"

namespace fairshare {
namespace {

// Holds that come to fruit pay for the passes that make the next ones.
constexpr int64_t kWorkPerStart = 100;

std::vector<Site> RoomForGang(const PlanningContext& context, const Hold& hold) {
  const Request& request = *hold.request;
  NodeChooser& chooser = context.placer.chooser();
  if (request.shape->same_label.empty() && !chooser.HasUnheld(request, hold.count - hold.ready))
    return {};
  std::vector<Node*> nodes;
  nodes.reserve(hold.sites.size());
  for (const Site& site : hold.sites) nodes.push_back(site.node);
  const auto none = [](const Hold& /*other*/) { return false; };
  const Leeway leeway{nodes, &hold, none};
  return chooser.Find(request, &leeway);
}

// What is freed under a max goes to the holds that preempt, oldest first.
bool MaxesAllow(const PlanningContext& context, const Hold& hold) {
  const Request& request = *hold.request;
  const Shape& shape = *request.shape;
  if (!hold.preempts()) return !FindMaxBar(*request.leaf, shape, MaxCheck::kDespitePlainHolds);
  const auto taken = [&](const Queue& queue, Kind kind) {
    int64_t amount = queue.totals.usage()[kind];
    for (auto at = context.holds.by_id().begin(); at->first != hold.id; ++at) {
      const Hold& earlier = at->second;
      if (earlier.preempts() && IsWithin(*earlier.request->leaf, queue))
        amount += earlier.request->shape->amounts[kind] * earlier.count;
    }
    return amount;
  };
  return !FindMaxBar(*request.leaf, shape, MaxCheck::kDespitePlainHolds) ||
         !AllowedByMaxes(*request.leaf, shape, taken).bar;
}

std::vector<Site> RoomFor(const PlanningContext& context, const Hold& hold) {
  const Request& request = *hold.request;
  const Shape& shape = *request.shape;
  // Otherwise the search can give it room elsewhere.
  if (!request.gang && hold.ready == 0 && !FindMaxBar(*request.leaf, shape)) return {};
  if (!request.group->viable || !MaxesAllow(context, hold) || FindLimitBar(*request.group))
    return {};
  if (request.gang) return RoomForGang(context, hold);
  if (hold.ready == 0) return context.placer.chooser().Find(request);
  for (const Site& site : hold.sites) {
    std::vector<Site> one = {{site.node, 1}};
    if (HoldOn(hold, *site.node)->ready > 0 &&
        context.view.ledger.AllowsVolumes(*request.group, one))
      return one;
  }
  return {};
}

bool Start(const PlanningContext& context, uint64_t id) {
  const auto found = context.holds.by_id().find(id);
  if (found == context.holds.by_id().end()) return false;
  Hold& hold = found->second;
  Request& request = *hold.request;
  const std::vector<Site> sites = RoomFor(context, hold);
  if (sites.empty()) return false;
  if (!hold.preempts()) {
    request.leaf->lapses = 0;
    context.pacing.when_settled.Earn(kWorkPerStart);
  }
  if (request.gang || hold.count == 1) {
    context.holds.Drop(hold);
  } else {
    Node* const node = sites.front().node;
    context.holds.Shrink(hold,
                         {{HoldOn(hold, *node) != nullptr ? node : hold.sites.back().node, 1}});
  }
  context.executor.Grant(request, sites);
  return true;
}

}  // namespace

void StartHeld(const PlanningContext& context) {
  while (context.holds.MayStart()) {
    for (const uint64_t id : context.holds.TakeStartable()) {
      while (Start(context, id)) {
      }
    }
  }
}

}  // namespace fairshare
