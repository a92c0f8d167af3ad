#include "scheduler/contention/claim_starts.h"

#include <algorithm>
#include <vector>

#include "scheduler/contention/claims.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/limits/bars.h"
#include "scheduler/tree/keys.h"

namespace fairshare {

namespace {

// Holds that come to fruit pay for the reviews that make the next ones.
constexpr int64_t kReviewPerStart = 100;

std::vector<Site> RoomForGang(State& state, const Claim& claim) {
  const Request& request = *claim.request;
  Siting& siting = state.placer.siting();
  if (request.shape->same_label.empty() && !siting.HasUnheld(request, claim.count - claim.ready))
    return {};
  std::vector<Node*> nodes;
  nodes.reserve(claim.sites.size());
  for (const Site& site : claim.sites) nodes.push_back(site.node);
  const auto none = [](const Claim& /*other*/) { return false; };
  const Leeway leeway{nodes, &claim, none};
  return siting.Find(request, &leeway);
}

// What is freed under a max goes to the claims that seize, oldest first.
bool MaxesAllow(const State& state, const Claim& claim) {
  const Request& request = *claim.request;
  const Shape& shape = *request.shape;
  if (FindMaxBar(*request.leaf, shape, MaxCheck::kDespiteHolds).queue == nullptr) return true;
  if (!claim.seizes()) return false;
  for (const Queue* queue = request.leaf; queue != nullptr; queue = queue->parent) {
    if (queue->max_kinds.empty()) continue;
    Quantities taken = queue->totals.usage() + shape.total;
    for (auto earlier = state.claims.by_id.begin(); earlier->first != claim.id; ++earlier) {
      const Request& other = *earlier->second.request;
      if (earlier->second.seizes() && IsWithin(*other.leaf, *queue))
        taken.AddTimes(other.shape->amounts, other.shape->kinds, earlier->second.count);
    }
    if (!taken.FitsIn(queue->max, queue->max_kinds & shape.kinds)) return false;
  }
  return true;
}

std::vector<Site> RoomFor(State& state, const Claim& claim) {
  const Request& request = *claim.request;
  const Shape& shape = *request.shape;
  // Otherwise the search can give it room elsewhere.
  if (!request.gang && claim.ready == 0 &&
      FindMaxBar(*request.leaf, shape, MaxCheck::kNow).queue == nullptr)
    return {};
  if (!request.group->viable || !MaxesAllow(state, claim) ||
      FindLimitBar(*request.group, MaxCheck::kNow).account != nullptr)
    return {};
  if (request.gang) return RoomForGang(state, claim);
  if (claim.ready == 0) return state.placer.siting().Find(request);
  for (const Site& site : claim.sites) {
    std::vector<Site> one = {{site.node, 1}};
    if (HoldOf(claim, *site.node)->ready > 0 &&
        (shape.volumes.empty() || state.ledger.AllowsVolumes(*request.group, one)))
      return one;
  }
  return {};
}

bool Start(State& state, uint64_t id) {
  const auto found = state.claims.by_id.find(id);
  if (found == state.claims.by_id.end()) return false;
  Claim& claim = found->second;
  Request& request = *claim.request;
  const std::vector<Site> sites = RoomFor(state, claim);
  if (sites.empty()) return false;
  if (!claim.seizes()) {
    request.leaf->lapses = 0;
    state.reviews.when_settled.Earn(kReviewPerStart);
  }
  if (request.gang || claim.count == 1) {
    DropClaim(state, claim);
  } else {
    Node* const node = sites.front().node;
    ShrinkClaim(state, claim,
                {{HoldOf(claim, *node) != nullptr ? node : claim.sites.back().node, 1}});
  }
  Grant(state, request, sites);
  return true;
}

}  // namespace

void StartClaims(State& state) {
  Claims& claims = state.claims;
  while (ClaimsMayStart(state)) {
    std::vector<uint64_t> ids;
    std::ranges::set_union(claims.stirred, claims.restless, std::back_inserter(ids));
    claims.stirred.clear();
    claims.restless_at = state.node_index.room_version();
    std::ranges::stable_partition(ids, [&](uint64_t id) { return claims.by_id.at(id).seizes(); });
    for (const uint64_t id : ids) {
      while (Start(state, id)) {
      }
    }
  }
}

}  // namespace fairshare
