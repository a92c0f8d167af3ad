#include "scheduler/contention/claims.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "scheduler/contention/precedence.h"
#include "scheduler/lifecycle/notices.h"
#include "scheduler/placement/occupancy.h"
#include "scheduler/placement/room.h"

namespace fairshare {

namespace {

auto FindHold(const Claim& claim, Node& node) {
  return std::ranges::find(node.holds, &claim, &Hold::claim);
}

void AddHold(State& state, Claim& claim, const Site& site) {
  Node& node = *site.node;
  ++state.claims.version;
  Hold hold{.claim = &claim, .count = site.count};
  if (claim.seizes() && claim.yields) hold.yielded = YieldedOn(node, *claim.request);
  node.holds.insert(node.holds.end() - (PlainHoldOn(node) == nullptr ? 0 : 1), hold);
  Rewithhold(node);
  state.node_index.NoteChange(node);
}

void ResizeHold(State& state, Claim& claim, Node& node, int64_t count) {
  const auto hold = FindHold(claim, node);
  if (std::exchange(hold->count, count) == count) return;
  ++state.claims.version;
  if (count == 0) {
    claim.ready -= hold->ready;
    node.holds.erase(hold);
  }
  if (PlainHoldOn(node) == nullptr) {
    for (Hold& other : node.holds) other.yielded = {};
  }
  Rewithhold(node);
  StirClaimsOn(state, node, absl::InfiniteFuture());
  state.placer.NoteRoom(node);
}

bool IsUnderAMax(const Queue& leaf) {
  for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    if (!queue->max_kinds.empty()) return true;
  }
  return false;
}

}  // namespace

const Hold* HoldOf(const Claim& claim, const Node& node) {
  const auto found = std::ranges::find(node.holds, &claim, &Hold::claim);
  return found == node.holds.end() ? nullptr : &*found;
}

Quantities YieldedOn(const Node& node, const Request& request) {
  const Hold* const plain = PlainHoldOn(node);
  if (plain == nullptr || plain->claim->request == &request || Outranks(request, *plain->claim))
    return {};
  Quantities left = Unused(node);
  Quantities yielded;
  for (const Hold& hold : node.holds) {
    const Shape& shape = *hold.claim->request->shape;
    for (const Kind kind : shape.kinds) {
      const int64_t taken = std::clamp<int64_t>(left[kind], 0, shape.amounts[kind] * hold.count);
      left[kind] -= taken;
      if (&hold == plain) yielded[kind] = taken;
    }
  }
  return yielded;
}

Claim& MakeClaim(State& state, Request& request, int64_t count, Triggers triggers) {
  const uint64_t id = ++state.claims.last_id;
  Claim& claim = state.claims.by_id[id] = {.id = id,
                                           .request = &request,
                                           .since = state.now,
                                           .progressed = state.now,
                                           .triggers = triggers};
  request.claims.push_back(&claim);
  SetCount(state, claim, count);
  if (request.gang || IsUnderAMax(*request.leaf)) state.claims.restless.insert(id);
  return claim;
}

void SetCount(State& state, Claim& claim, int64_t count) {
  const int64_t more = count - std::exchange(claim.count, count);
  if (more == 0) return;
  ++state.claims.version;
  const Shape& shape = *claim.request->shape;
  state.ledger.PushUpClaimed(*claim.request, more, claim.seizes());
  if (!claim.seizes()) state.claims.plain_need.AddTimes(shape.amounts, shape.kinds, more);
}

void SetSites(State& state, Claim& claim, std::vector<Site> sites) {
  absl::flat_hash_map<const Node*, int64_t> counts;
  for (const Site& site : sites) counts[site.node] = site.count;
  for (const Site& site : claim.sites) ResizeHold(state, claim, *site.node, counts[site.node]);
  claim.sites = std::move(sites);
  for (const Site& site : claim.sites) {
    if (HoldOf(claim, *site.node) == nullptr) AddHold(state, claim, site);
  }
  if (claim.ready > 0) state.claims.stirred.insert(claim.id);
}

void ShrinkClaim(State& state, Claim& claim, absl::Span<const Site> sites) {
  int64_t left = claim.count;
  for (const Site& site : sites) left -= site.count;
  if (left == 0) {
    DropClaim(state, claim);
    return;
  }
  for (const Site& site : sites) {
    const auto own = std::ranges::find(claim.sites, site.node, &Site::node);
    own->count -= site.count;
    ResizeHold(state, claim, *site.node, own->count);
    if (own->count == 0) claim.sites.erase(own);
  }
  SetCount(state, claim, left);
}

void DropClaim(State& state, Claim& claim) {
  SetSites(state, claim, {});
  SetCount(state, claim, 0);
  for (const AllocationId id : claim.victims) {
    if (Allocation* const victim = state.allocations.Find(id))
      Spare(state, *victim, EndReason::kPreempted);
  }
  std::erase(claim.request->claims, &claim);
  Claims& claims = state.claims;
  if (claims.lead == &claim) claims.lead = nullptr;
  claims.stirred.erase(claim.id);
  claims.restless.erase(claim.id);
  state.reviews.dirty = true;
  claims.by_id.erase(claim.id);
}

void DropClaimsOf(State& state, const Request& request) {
  while (!request.claims.empty()) DropClaim(state, *request.claims.back());
}

void DropClaimsOf(State& state, const App& app) {
  for (const std::unique_ptr<Request>& request : app.requests) DropClaimsOf(state, *request);
}

void DropClaimsOn(State& state, const Node& node) {
  while (!node.holds.empty()) DropClaim(state, *node.holds.back().claim);
}

// Those that seize go first, as they have victims to spare.
void TrimClaims(State& state, Request& request) {
  while (request.claimed > request.pending) {
    const auto seizure = std::ranges::find_if(request.claims, &Claim::seizes);
    Claim& claim = seizure == request.claims.end() ? *request.claims.back() : **seizure;
    if (request.gang || claim.count == 1) {
      DropClaim(state, claim);
    } else {
      const Site last = claim.sites.back();
      ShrinkClaim(state, claim,
                  {{last.node, std::min(last.count, request.claimed - request.pending)}});
    }
  }
}

void StirClaimsOn(State& state, const Node& node, absl::Time granted) {
  for (const Hold& hold : node.holds) {
    if (granted <= hold.claim->since) hold.claim->progressed = state.now;
    if (hold.ready > 0) state.claims.stirred.insert(hold.claim->id);
  }
}

}  // namespace fairshare
