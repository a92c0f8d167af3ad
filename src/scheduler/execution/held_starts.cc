#include "scheduler/execution/held_starts.h"

#include <algorithm>

#include "scheduler/accounting/limits.h"
#include "scheduler/holds/precedence.h"
#include "scheduler/placement/misfit.h"

namespace fairshare {
namespace {

// What is freed under a max goes to the holds that preempt, oldest first.
bool MaxesAllow(const Hold& hold) {
  const Request& request = *hold.request;
  const auto taken = [&](const Queue& queue, Kind kind) {
    int64_t amount = queue.totals.usage()[kind];
    if (queue.preempting[kind] == 0) return amount;
    for (const Hold* const other : queue.holds) {
      if (other->preempts() && (!hold.preempts() || other->id < hold.id))
        amount += other->request->shape->amounts[kind] * other->count;
    }
    return amount;
  };
  return !AllowedByMaxes(*request.leaf, *request.shape, taken).bar;
}

// A plain hold may stand before a far one only while its work would be gone in time.
bool DelaysAnother(const Hold& hold, const Node& node, absl::Time now) {
  const NodeHold* const own = HoldOn(hold, node);
  return own != nullptr && !hold.preempts() &&
         std::any_of(own + 1, node.holds.data() + node.holds.size(), [&](const NodeHold& later) {
           return !later.hold->LetsIn(hold.request->group->stay, now);
         });
}

// Gathering the room has left about half of it idle. A contender may waste a twentieth of its share
// so.
void ChargeForIdleRoom(const Hold& hold, absl::Time now) {
  constexpr double kRestForEachIdleSecond = 20;
  constexpr absl::Duration kLongestRest = absl::Hours(12);
  constexpr absl::Duration kRestForgiven = absl::Hours(1);
  const Request& request = *hold.request;
  Contender& contender = *request.contender;
  const Kind kind = request.part->main_kind;
  const double shares =
      static_cast<double>(request.shape->total[kind]) * contender.inverse_share[kind];
  const absl::Duration rest = (now - hold.keeping_since) * (kRestForEachIdleSecond * shares / 2);
  contender.rests_until =
      std::min(std::max(contender.rests_until, now - kRestForgiven) + rest, now + kLongestRest);
}

}  // namespace

std::vector<Site> HeldStarts::RoomForGang(const Hold& hold) {
  std::vector<Node*> nodes;
  nodes.reserve(hold.sites.size());
  for (const Site& site : hold.sites) nodes.push_back(site.node);
  if (hold.ready < hold.count &&
      !placer_.chooser().MayHaveRoomFor(*hold.request, hold.count - hold.ready))
    return {};
  const auto none = [](const Hold& /*other*/) { return false; };
  const Leeway leeway{nodes, &hold, none};
  return placer_.chooser().Find(*hold.request, &leeway);
}

std::vector<Site> HeldStarts::RoomFor(const Hold& hold) {
  const Request& request = *hold.request;
  // Otherwise the search can give it room elsewhere.
  if (!request.gang && hold.ready == 0 && !FindBar(*request.group, tables_.now)) return {};
  if (!request.group->viable || !MaxesAllow(hold) || FindLimitBar(*request.group)) return {};
  if (!hold.preempts() && IsCapKeptFrom(request, tables_.now)) return {};
  if (request.gang) return RoomForGang(hold);
  if (hold.ready == 0) return placer_.chooser().Find(request);
  for (const Site& site : hold.sites) {
    std::vector<Site> one = {{site.node, 1}};
    if (HoldOn(hold, *site.node)->ready > 0 && ledger_.AllowsCharges(*request.group, one))
      return one;
  }
  return {};
}

bool HeldStarts::Start(uint64_t id) {
  const auto found = holds_.by_id().find(id);
  if (found == holds_.by_id().end()) return false;
  Hold& hold = found->second;
  Request& request = *hold.request;
  // Time has passed since it was made.
  if (std::ranges::any_of(hold.sites, [&](const Site& site) {
        return site.node->picky &&
               FindObjection(*site.node, *request.group, ledger_) != Misfit::kNone;
      })) {
    holds_.Drop(hold);
    return false;
  }
  const std::vector<Site> sites = RoomFor(hold);
  if (sites.empty()) return false;
  if (std::ranges::any_of(
          sites, [&](const Site& site) { return DelaysAnother(hold, *site.node, tables_.now); })) {
    holds_.Drop(hold);
    return false;
  }
  if (!hold.preempts()) {
    request.leaf->lapses = 0;
    if (!hold.far) ChargeForIdleRoom(hold, tables_.now);
  }
  if (request.gang || hold.count == 1) {
    holds_.Drop(hold);
  } else {
    Node* const node = sites.front().node;
    holds_.Shrink(hold, {{HoldOn(hold, *node) != nullptr ? node : hold.sites.back().node, 1}});
  }
  executor_.Grant(request, sites);
  return true;
}

void HeldStarts::StartAll() {
  while (holds_.MayStart()) {
    for (const uint64_t id : holds_.TakeStartable()) {
      while (Start(id)) {
      }
    }
  }
}

}  // namespace fairshare
