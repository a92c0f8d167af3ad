#include "scheduler/placement/search.h"

#include "scheduler/accounting/keys.h"
#include "scheduler/accounting/limits.h"

namespace fairshare {
namespace {

inline bool CouldBeat(const OrderKey& key, const Pick& best) {
  return best.request == nullptr || kGoesBefore(key, best.key);
}

}  // namespace

Pick Search::Run(Queue& root, bool gaps_have_grown) {
  gap_room_ = gaps_have_grown && !nodes_.gaps().empty() ? &nodes_.gaps().summary() : nullptr;
  if (gap_room_ != nullptr) seconds_ = absl::ToUnixSeconds(now_);
  roomless_.clear();
  passed_over_ = false;
  barred_.clear();
  static const RoomSummary kNoRoom;
  freed_room_ = freed_.empty() ? &kNoRoom : &freed_.summary();
  for (const std::unique_ptr<Part>& part : root.parts) part->searchable = true;
  static const Path kUnhindered{.headroom = Sketch::Unlimited()};
  return In(root, kUnhindered);
}

inline bool Search::MayServe(const WaitingSummary& waiting, const Path& path) {
  const bool may_serve =
      (!path.capped || waiting.MayFitIn(path.headroom)) &&
      (waiting.untried() || path.reopened ||
       ((waiting.marks & freed_room_->pools) != 0 && waiting.MayFitIn(freed_room_->largest)) ||
       (gap_room_ != nullptr && MayUseGap(waiting, *gap_room_, seconds_)));
  passed_over_ |= !may_serve;
  return may_serve;
}

Pick Search::In(Contender& contender, const Path& above) {
  ++visits_;
  const auto search = [&](const Path& path) {
    return contender.has_apps ? AmongApps(contender, path) : AmongChildren(contender, path);
  };
  if (contender.max_kinds.empty() && !contender.reopened) return search(above);
  Path path{.headroom = Headroom(*contender.queue),
            .capped = true,
            .reopened = above.reopened || contender.reopened};
  path.headroom.LowerTo(above.headroom);
  return search(path);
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
                      pick = {&group.first(), node, &part, entry.key()};
                      return true;
                    });
  return pick;
}

// A first request for kinds of which the owner has its share must not hide a later one for kinds
// that it is short of. The owner then competes as that one does.
Pick Search::AmongApps(const Contender& owner, const Path& path) {
  Pick first;
  for (const std::unique_ptr<Part>& part : owner.parts) {
    if (part->searchable) first = InPart(*part, path, first);
  }
  if (first.request == nullptr || owner.parts.size() == 1 || first.turn_of->own_ratio < 1)
    return first;
  Pick short_of;
  for (const std::unique_ptr<Part>& part : owner.parts) {
    if (part->searchable && part->own_ratio < 1) short_of = InPart(*part, path, short_of);
  }
  if (short_of.request == nullptr) return first;
  if (!MayTakeTurnOf(owner, first.turn_of->kinds, short_of.turn_of->kinds)) return short_of;
  first.turn_of = short_of.turn_of;
  return first;
}

Node* Search::NodeFor(ShapeGroup& group, const Path& path) {
  ++visits_;
  Shape& shape = *group.shape;
  if (path.capped || !group.limits.empty()) {
    if (const Bar bar = FindBar(group, now_)) {
      // What only a hold keeps from it may be given back without any work ending.
      if (Account* const full = bar.account == nullptr ? nullptr : FindLimitBar(group).account)
        barred_.emplace_back(&group, full);
      return nullptr;
    }
  }
  const Queue& leaf = *group.leaf;
  const bool anywhere = group.untried || path.reopened;
  const auto consents = [&](Node& picky) { return chooser_.Consents(picky, group); };
  Node* node = nullptr;
  nodes_.VisitGaps(group, now_, [&](Node& held) {
    ++visits_;
    if (RoomWithGaps(held, group, now_).Slots() > 0 && (!held.picky || consents(held)))
      node = &held;
    return node != nullptr;
  });
  if (node == nullptr)
    node = anywhere ? nodes_.FindRoom(shape, leaf, consents)
                    : NodeIndex::FindRoomAmong(freed_, shape, leaf, consents);
  if (node != nullptr && !shape.simple) [[unlikely]] {
    const std::vector<Site> sites = chooser_.Find(group.first());
    node = sites.empty() ? nullptr : sites.front().node;
  }
  if (node == nullptr && group.untried) roomless_.push_back(&group);
  return node;
}

Pick Search::AmongChildren(const Contender& parent, const Path& path) {
  const uint64_t this_visit = ++last_parent_visit_;
  Pick best;
  for (const std::unique_ptr<Part>& part : parent.parts) {
    if (!part->searchable) continue;
    part->children.Visit([&](const WaitingSummary& waiting) { return MayServe(waiting, path); },
                         [&](const WaitingOrder<Part>::Entry& entry) {
                           if (!CouldBeat(entry.key(), best)) return true;
                           // One search of a child covers all its parts in that tier.
                           uint64_t& searched = entry.owner().owner->searched[entry.key().tier];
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
  Contender& child = *entry.owner().owner;
  for (const std::unique_ptr<Part>& part : child.parts) {
    part->searchable = part->parent->searchable && part->entry.linked() &&
                       part->entry.key().tier == entry.key().tier;
  }
  Pick pick = In(child, path);
  if (pick.request == nullptr) return pick;
  const Part* used = pick.turn_of;
  while (used->owner != &child) used = used->parent;
  const double standing = StandingOf(*used, {used->least_ratio, used->own_ratio},
                                     child.has_apps ? kNoShare : pick.key.standing);
  pick.key = entry.key();
  pick.key.standing = standing + DebtTerm(*used, *pick.turn_of);
  return pick;
}

}  // namespace fairshare
