#include "scheduler/placement/search.h"

#include "scheduler/accounting/keys.h"
#include "scheduler/accounting/limits.h"

namespace fairshare {
namespace {

inline bool CouldBeat(const OrderKey& key, const Pick& best) {
  return best.request == nullptr || kGoesBefore(key, best.key);
}

}  // namespace

Pick Search::Run(Queue& root) {
  roomless_.clear();
  passed_over_ = false;
  barred_.clear();
  static const RoomSummary kNoRoom;
  freed_room_ = freed_.empty() ? &kNoRoom : &freed_.summary();
  for (const std::unique_ptr<Part>& part : root.parts) part->searchable = true;
  static const Path kUnhindered{.headroom = Sketch::Unlimited()};
  return InQueue(root, kUnhindered);
}

inline bool Search::MayServe(const WaitingSummary& waiting, const Path& path) {
  const bool may_serve =
      (!path.capped || waiting.MayFitIn(path.headroom)) &&
      (waiting.untried() || path.reopened ||
       ((waiting.marks & freed_room_->pools) != 0 && waiting.MayFitIn(freed_room_->largest)));
  passed_over_ |= !may_serve;
  return may_serve;
}

Pick Search::InQueue(Queue& queue, const Path& above) {
  ++visits_;
  Path path = above;
  if (!queue.max_kinds.empty() || queue.reopened) {
    path.headroom.LowerTo(Headroom(queue));
    path.capped = true;
    path.reopened |= queue.reopened;
  }
  return queue.is_leaf() ? InLeaf(queue, path) : InParent(queue, path);
}

inline Pick Search::InPart(const Part& part, const Path& path, const Pick& to_beat) {
  Pick pick = to_beat;
  part.groups.Visit([&](const WaitingSummary& waiting) { return MayServe(waiting, path); },
                    [&](const WaitingOrder<ShapeGroup>::Entry& entry) {
                      if (!CouldBeat(entry.key(), to_beat)) return true;
                      ShapeGroup& group = entry.owner();
                      Node* const node = NodeFor(group, path);
                      passed_over_ |= node == nullptr;
                      if (node == nullptr) return false;
                      pick = {group.waiting.top().item->waiting.back(), node, &part, entry.key()};
                      return true;
                    });
  return pick;
}

// A first request for kinds of which the leaf has its share must not hide a later one for kinds
// that it is short of. The leaf then competes as that one does.
Pick Search::InLeaf(const Queue& leaf, const Path& path) {
  Pick first;
  for (const std::unique_ptr<Part>& part : leaf.parts) {
    if (part->searchable) first = InPart(*part, path, first);
  }
  if (first.request == nullptr || leaf.parts.size() == 1 || first.turn_of->own_ratio < 1)
    return first;
  Pick short_of;
  for (const std::unique_ptr<Part>& part : leaf.parts) {
    if (part->searchable && part->own_ratio < 1) short_of = InPart(*part, path, short_of);
  }
  if (short_of.request == nullptr) return first;
  if (!MayTakeTurnOf(leaf, first.turn_of->kinds, short_of.turn_of->kinds)) return short_of;
  first.turn_of = short_of.turn_of;
  return first;
}

Node* Search::NodeFor(ShapeGroup& group, const Path& path) {
  ++visits_;
  Shape& shape = *group.shape;
  if (path.capped && FindMaxBar(*group.part->queue, shape)) return nullptr;
  if (Account* const full = FindLimitBar(group).account) {
    barred_.emplace_back(&group, full);
    return nullptr;
  }
  const Queue& leaf = *group.part->queue;
  const bool anywhere = group.untried || path.reopened;
  Node* node =
      anywhere ? nodes_.FindRoom(shape, leaf) : NodeIndex::FindRoomAmong(freed_, shape, leaf);
  if (node != nullptr && !shape.simple) [[unlikely]] {
    const std::vector<Site> sites = chooser_.Find(*group.waiting.top().item->waiting.back());
    node = sites.empty() ? nullptr : sites.front().node;
  }
  if (node == nullptr && group.untried) roomless_.push_back(&group);
  return node;
}

Pick Search::InParent(const Queue& parent, const Path& path) {
  const uint64_t this_visit = ++last_parent_visit_;
  Pick best;
  for (const std::unique_ptr<Part>& part : parent.parts) {
    if (!part->searchable) continue;
    part->children.Visit([&](const WaitingSummary& waiting) { return MayServe(waiting, path); },
                         [&](const WaitingOrder<Part>::Entry& entry) {
                           if (!CouldBeat(entry.key(), best)) return true;
                           // One search of a child covers all its parts in that tier.
                           uint64_t& searched = entry.owner().queue->searched[entry.key().tier];
                           if (std::exchange(searched, this_visit) == this_visit) return false;
                           const Pick pick = ThroughChild(entry, path);
                           if (pick.request != nullptr && CouldBeat(pick.key, best)) best = pick;
                           return !CouldBeat(entry.key(), best);
                         });
  }
  return best;
}

// A turn that a child wins by its min may go only to work that the min covers.
Pick Search::ThroughChild(const WaitingOrder<Part>::Entry& entry, const Path& path) {
  Queue& child = *entry.owner().queue;
  for (const std::unique_ptr<Part>& part : child.parts)
    part->searchable = part->parent->searchable && part->entry.linked() &&
                       part->entry.key().tier == entry.key().tier;
  Pick pick = InQueue(child, path);
  if (pick.request == nullptr) return pick;
  const Part* used = pick.turn_of;
  while (used->queue != &child) used = used->parent;
  OrderKey key = entry.key();
  key.ratio = used->own_ratio;
  pick.key = child.is_leaf() ? key : OnBehalfOf(key, pick.key.ratio);
  return pick;
}

}  // namespace fairshare
