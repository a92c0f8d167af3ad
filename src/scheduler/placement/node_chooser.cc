#include "scheduler/placement/node_chooser.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "scheduler/placement/misfit.h"

namespace fairshare {
namespace {

// Spreading one allocation compares at most this many nodes, the emptiest.
constexpr size_t kMostCompared = 256;

// Nodes with room that share a label value.
struct Offer {
  std::vector<Site> sites;
  int64_t slots = 0;
};

int64_t OwnAllocationsOn(const Node& node, const Request& request) {
  return std::ranges::count(node.allocations, &request, &Allocation::request);
}

bool IsEnough(const Offer& offer, const Request& request) {
  const Shape& shape = *request.shape;
  if (!shape.spread) return offer.slots >= shape.members;
  if (shape.members > 1) return std::ssize(offer.sites) >= shape.members;
  return offer.sites.size() >= kMostCompared ||
         OwnAllocationsOn(*offer.sites.back().node, request) == 0;
}

// Lowers the counts until they add up to the shape's members.
std::vector<Site> Fitted(std::vector<Site> sites, const Request& request) {
  int64_t left = request.shape->members;
  if (!request.shape->spread) {
    for (Site& site : sites) left -= site.count = std::min(site.count, left);
  } else if (left == 1) {
    const auto own = [&](const Site& site) { return OwnAllocationsOn(*site.node, request); };
    return {{std::ranges::min(sites, {}, own).node, 1}};
  } else {
    std::ranges::stable_sort(sites, {}, &Site::count);
    int64_t nodes = std::ssize(sites);
    for (Site& site : sites) left -= site.count = std::min(site.count, left / nodes--);
  }
  std::erase_if(sites, [](const Site& site) { return site.count == 0; });
  return sites;
}

}  // namespace

bool NodeChooser::Consents(Node& node, const ShapeGroup& group) {
  const Misfit objection = FindObjection(node, group, ledger_);
  if (objection == Misfit::kChargeLimit) ledger_.NoteChargeRefused();
  return objection == Misfit::kNone;
}

int64_t NodeChooser::SlotsOn(Node& node, const Request& request, const Leeway* leeway) {
  ++visits_;
  Room room(node, request.shape, request.leaf);
  for (const NodeHold& on_node : node.holds) {
    if (leeway != nullptr && on_node.hold == leeway->own) {
      room.Keep(on_node.yielded);
      break;
    }
    if (!on_node.hold->LetsIn(*request.group, tables_.now) &&
        (leeway == nullptr || !leeway->may_pass(*on_node.hold)))
      room.Keep(on_node);
  }
  const int64_t slots = std::min(room.Slots(), request.shape->members);
  const Misfit misfit = slots > 0 ? FindMisfit(node, request, ledger_) : Misfit::kNone;
  if (misfit == Misfit::kChargeLimit) ledger_.NoteChargeRefused();
  if (misfit >= Misfit::kBooked) ++objections_;
  return misfit == Misfit::kNone ? slots : 0;
}

std::vector<Site> NodeChooser::FindIn(const NodePool& pool, const Request& request,
                                      const Leeway* leeway) {
  const Shape& shape = *request.shape;
  std::map<absl::string_view, Offer> offers;
  Offer* best = nullptr;
  const auto consider = [&](Node& node) {
    // Spreading is no reason to take up a GPU node.
    if (best != nullptr && node.kinds.Has(kGpu) && !shape.kinds.Has(kGpu)) return true;
    const int64_t slots = SlotsOn(node, request, leeway);
    if (slots == 0) return false;
    Offer& offer = offers[*SharedLabelOf(node, shape)];
    offer.sites.push_back({&node, slots});
    // The members must stay within a cap on a model together.
    for (int64_t& count = offer.sites.back().count;
         shape.members > 1 && !node.models.empty() && count > 0 &&
         !ledger_.AllowsCharges(*request.group, offer.sites);
         --count) {
      ledger_.NoteChargeRefused();
      ++objections_;
    }
    offer.slots += offer.sites.back().count;
    if (offer.sites.back().count == 0) {
      offer.sites.pop_back();
      return false;
    }
    const bool enough = IsEnough(offer, request);
    if (enough || (best == nullptr && offer.slots >= shape.members)) best = &offer;
    return enough;
  };

  absl::flat_hash_set<const Node*> seen;
  const auto consider_once = [&](Node& node) {
    return seen.insert(&node).second && consider(node);
  };
  bool done = leeway != nullptr && std::ranges::any_of(leeway->nodes, [&](Node* node) {
                return NodeIndex::InPool(*node, pool) && consider_once(*node);
              });
  // Gaps come first, which leaves the other room to work that stays longer.
  if (!done)
    nodes_.VisitGaps(*request.group, tables_.now, [&](Node& node) {
      return done = NodeIndex::InPool(node, pool) && consider_once(node);
    });
  if (!done) {
    using enum NodeIndex::Order;
    nodes_.CatchUp();
    NodeIndex::Visit(pool, shape.sketch, shape.spread ? kEmptiestFirst : kFullestFirst,
                     [&](Node& node) { return !seen.contains(&node) && consider(node); });
  }
  if (best == nullptr) return {};
  std::vector<Site> sites = Fitted(std::move(best->sites), request);
  if (ledger_.AllowsCharges(*request.group, sites)) return sites;
  ledger_.NoteChargeRefused();
  return {};
}

// A gang that shares a label and did not fit can fit now only under a value that has gained room.
bool NodeChooser::MayHaveRoomByNow(const Request& request, const Leeway* leeway) {
  const Shape& shape = *request.shape;
  std::optional<std::vector<Node*>> changed =
      shape.same_label.empty() ? std::nullopt : nodes_.GainersSince(shape.roomless_at);
  if (!changed) return true;
  if (leeway != nullptr)
    changed->insert(changed->end(), leeway->nodes.begin(), leeway->nodes.end());
  std::set<absl::string_view> tried;
  return std::ranges::any_of(*changed, [&](const Node* gainer) {
    const std::string* const value = SharedLabelOf(*gainer, shape);
    if (value == nullptr || !tried.insert(*value).second) return false;
    int64_t slots = 0;
    nodes_.VisitLabelled(shape.same_label, *value,
                         [&](Node& node) { slots += SlotsOn(node, request, leeway); });
    return slots >= shape.members;
  });
}

bool NodeChooser::MayHaveRoomFor(const Request& request, int64_t count) {
  const Shape& shape = *request.shape;
  const auto take = [&](Node& node) { return (count -= SlotsOn(node, request, nullptr)) <= 0; };
  nodes_.VisitGaps(*request.group, tables_.now, take);
  nodes_.CatchUp();
  if (count > 0) NodeIndex::Visit(*shape.pool, shape.sketch, NodeIndex::Order::kFullestFirst, take);
  return count <= 0;
}

std::vector<Site> NodeChooser::Find(const Request& request, const Leeway* leeway) {
  Shape& shape = *request.shape;
  if (shape.members > 1) nodes_.CatchUp();
  if (shape.members > 1 && !shape.total.FitsIn(nodes_.unused(), shape.kinds)) return {};
  bool has_gaps = false;
  nodes_.VisitGaps(*request.group, tables_.now,
                   [&](const Node& /*any*/) { return has_gaps = true; });
  if (leeway == nullptr && !has_gaps && shape.roomless_at == nodes_.room_version()) return {};
  const int64_t objections = objections_;
  std::vector<Site> sites;
  if (has_gaps || MayHaveRoomByNow(request, leeway)) {
    if (shape.preferred != nullptr) sites = FindIn(*shape.preferred, request, leeway);
    if (sites.empty()) sites = FindIn(*shape.pool, request, leeway);
  }
  if (sites.empty() && shape.pool->reserving == 0 && shape.volumes.empty() &&
      objections_ == objections)
    shape.roomless_at = nodes_.room_version();
  return sites;
}

}  // namespace fairshare
