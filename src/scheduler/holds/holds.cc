#include "scheduler/holds/holds.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/holds/notices.h"
#include "scheduler/holds/precedence.h"
#include "scheduler/placement/occupancy.h"
#include "scheduler/placement/room.h"

namespace fairshare {
namespace {

bool IsUnderAMax(const Queue& leaf) {
  for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    if (!queue->max_kinds.empty()) return true;
  }
  return false;
}

}  // namespace

const NodeHold* HoldOn(const Hold& hold, const Node& node) {
  const auto found = std::ranges::find(node.holds, &hold, &NodeHold::hold);
  return found == node.holds.end() ? nullptr : &*found;
}

Quantities YieldedOn(const Node& node, const Request& request) {
  const NodeHold* const plain = PlainHoldOn(node);
  if (plain == nullptr || plain->hold->far || plain->hold->request == &request ||
      Outranks(request, *plain->hold))
    return {};
  Quantities left = Unused(node);
  Quantities yielded;
  for (const NodeHold& on_node : node.holds) {
    const Shape& shape = *on_node.hold->request->shape;
    for (const Kind kind : shape.kinds) {
      const int64_t taken = std::clamp<int64_t>(left[kind], 0, shape.amounts[kind] * on_node.count);
      left[kind] -= taken;
      if (&on_node == plain) yielded[kind] = taken;
    }
  }
  return yielded;
}

void Holds::AddTo(Hold& hold, const Site& site) {
  Node& node = *site.node;
  ++version_;
  NodeHold on_node{.hold = &hold, .count = site.count};
  if (hold.preempts() && hold.yields) on_node.yielded = YieldedOn(node, *hold.request);
  const NodeHold* const plain = PlainHoldOn(node);
  node.holds.insert(
      plain == nullptr ? node.holds.end() : node.holds.begin() + (plain - node.holds.data()),
      on_node);
  for (const NodeHold& other : node.holds) other.hold->touched |= other.hold != &hold;
  Rewithhold(node);
  placer_.index().NoteChange(node);
}

void Holds::ResizeOn(Hold& hold, Node& node, int64_t count) {
  const auto on_node = std::ranges::find(node.holds, &hold, &NodeHold::hold);
  if (std::exchange(on_node->count, count) == count) return;
  ++version_;
  if (count == 0) {
    hold.ready -= on_node->ready;
    node.holds.erase(on_node);
  }
  if (PlainHoldOn(node) == nullptr) {
    for (NodeHold& other : node.holds) other.yielded = {};
  }
  Rewithhold(node);
  NoteRoomOn(node, absl::InfiniteFuture());
  placer_.NoteRoom(node);
}

Hold& Holds::Make(Request& request, int64_t count, Triggers triggers) {
  const uint64_t id = ++last_id_;
  Hold& hold = by_id_[id] = {.id = id,
                             .request = &request,
                             .since = tables_.now,
                             .keeping_since = tables_.now,
                             .progressed = tables_.now,
                             .triggers = triggers};
  request.holds.push_back(&hold);
  SetCount(hold, count);
  if (hold.preempts()) ++preempting_;
  if (request.gang || !request.group->limits.empty() || IsUnderAMax(*request.leaf))
    watch_all_nodes_[id] = &hold;
  return hold;
}

void Holds::SetCount(Hold& hold, int64_t count) {
  if (count == hold.count) return;
  ++version_;
  ledger_.PushUpHeld(hold, std::exchange(hold.count, count), count);
}

void Holds::SetGap(Hold& hold, absl::Time gap_ends, bool certain, bool far) {
  hold.certain = certain;
  hold.touched = false;
  if (gap_ends == hold.gap_ends && far == hold.far) return;
  const bool lets_go = gap_ends > hold.gap_ends || far;
  const bool draws_near = std::exchange(hold.far, far) && !far;
  hold.gap_ends = gap_ends;
  if (draws_near) hold.keeping_since = hold.progressed = tables_.now;
  for (const Site& site : hold.sites) {
    Rewithhold(*site.node);
    placer_.index().NoteChange(*site.node);
    if (lets_go) placer_.NoteRoom(*site.node);
    for (const NodeHold& other : site.node->holds)
      other.hold->touched |= draws_near && other.hold != &hold;
  }
  if (lets_go) ledger_.ReopenCaps(*hold.request);
}

void Holds::SetSites(Hold& hold, std::vector<Site> sites) {
  absl::flat_hash_map<const Node*, int64_t> counts;
  for (const Site& site : sites) counts[site.node] = site.count;
  for (const Site& site : hold.sites) ResizeOn(hold, *site.node, counts[site.node]);
  hold.sites = std::move(sites);
  for (const Site& site : hold.sites) {
    if (HoldOn(hold, *site.node) == nullptr) AddTo(hold, site);
  }
  if (hold.ready > 0) gained_room_.insert(hold.id);
}

void Holds::Shrink(Hold& hold, absl::Span<const Site> sites) {
  int64_t left = hold.count;
  for (const Site& site : sites) left -= site.count;
  if (left == 0) {
    Drop(hold);
    return;
  }
  for (const Site& site : sites) {
    const auto own = std::ranges::find(hold.sites, site.node, &Site::node);
    own->count -= site.count;
    ResizeOn(hold, *site.node, own->count);
    if (own->count == 0) hold.sites.erase(own);
  }
  SetCount(hold, left);
}

void Holds::Drop(Hold& hold) {
  SetSites(hold, {});
  SetCount(hold, 0);
  for (const AllocationId id : hold.victims) {
    if (Allocation* const victim = tables_.allocations.Find(id))
      Spare(tables_.changes, *victim, EndReason::kPreempted);
  }
  std::erase(hold.request->holds, &hold);
  if (hold.preempts()) --preempting_;
  gained_room_.erase(hold.id);
  watch_all_nodes_.erase(hold.id);
  NoteChange();
  by_id_.erase(hold.id);
}

void Holds::DropAllOf(const Request& request) {
  while (!request.holds.empty()) Drop(*request.holds.back());
}

void Holds::DropAllOf(const App& app) {
  for (const std::unique_ptr<Request>& request : app.requests) DropAllOf(*request);
}

void Holds::DropAllOn(const Node& node) {
  while (!node.holds.empty()) Drop(*node.holds.back().hold);
}

// Those that preempt go first, as they have victims to spare.
void Holds::Trim(Request& request) {
  while (request.held > request.pending) {
    const auto preempting = std::ranges::find_if(request.holds, &Hold::preempts);
    Hold& hold = preempting == request.holds.end() ? *request.holds.back() : **preempting;
    if (request.gang || hold.count == 1) {
      Drop(hold);
    } else {
      const Site last = hold.sites.back();
      Shrink(hold, {{last.node, std::min(last.count, request.held - request.pending)}});
    }
  }
}

void Holds::NoteRoomOn(const Node& node, absl::Time granted) {
  for (const NodeHold& on_node : node.holds) {
    if (granted <= on_node.hold->since) on_node.hold->progressed = tables_.now;
    on_node.hold->touched = true;
    if (on_node.ready > 0) gained_room_.insert(on_node.hold->id);
  }
}

std::vector<uint64_t> Holds::TakeStartable() {
  std::vector<uint64_t> ids;
  for (const auto& [id, hold] : watch_all_nodes_) {
    const Request& request = *hold->request;
    if (request.gang || hold->ready > 0 || IsNearACap(*request.group)) gained_room_.insert(id);
  }
  ids.assign(gained_room_.begin(), gained_room_.end());
  gained_room_.clear();
  watched_at_ = placer_.index().room_version();
  std::ranges::stable_partition(ids, [&](uint64_t id) { return by_id_.at(id).preempts(); });
  return ids;
}

}  // namespace fairshare
