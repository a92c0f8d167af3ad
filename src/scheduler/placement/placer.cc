#include "scheduler/placement/placer.h"

#include <algorithm>

#include "scheduler/accounting/entries.h"

namespace fairshare {

void Placer::NoteRoom(Node& node) {
  nodes_.NoteChange(node);
  nodes_.NoteMoreRoom(node);
  gaps_have_grown_ |= node.has_gap;
  if (!std::exchange(node.freed, true)) newly_freed_.push_back(&node);
}

bool Placer::HasWork() const {
  const auto has_untried = [](const std::unique_ptr<Part>& part) {
    const WaitingSummary* const waiting = WaitingBelow(*part);
    return waiting != nullptr && waiting->untried();
  };
  return !newly_freed_.empty() || gaps_have_grown_ || !freed_.empty() || tree_.root().reopened ||
         std::ranges::any_of(tree_.root().parts, has_untried);
}

// Work that has been tried only dwindles, so a node that is too full for all of it can be left out.
void Placer::Index(Node& node) {
  const RoomSummary room{RoomSketchOf(node), node.pool_bits};
  const auto may_fit = [&](const std::unique_ptr<Part>& part) {
    const WaitingSummary* const waiting = WaitingBelow(*part);
    return waiting != nullptr && waiting->MayFitIn(room.largest);
  };
  if (node.takes_work() && std::ranges::any_of(tree_.root().parts, may_fit)) {
    freed_.Put(node.freed_entry, PackingKeyOf(node), room);
  } else {
    freed_.Remove(node.freed_entry);
  }
}

Pick Placer::FindPick() {
  const Pick pick = search_.Run(tree_.root(), gaps_have_grown_);
  for (const auto& [group, account] : search_.barred()) ledger_.Bar(*group, *account);
  for (ShapeGroup* const group : search_.roomless()) ledger_.MarkTried(*group);
  return pick;
}

bool Placer::Place(int64_t budget, Granter grant, Objector objects) {
  for (const int64_t last = work() + budget; work() < last;) {
    for (Node* const node : newly_freed_) {
      node->freed = false;
      Index(*node);
    }
    newly_freed_.clear();
    const Pick pick = HasWork() ? FindPick() : Pick();
    if (pick.request == nullptr) {
      ledger_.CloseReopened();
      freed_.Clear();
      gaps_have_grown_ = false;
      return true;
    }
    if (search_.passed_over() && objects(pick)) continue;

    const Shape& shape = *pick.request->shape;
    const Site found{pick.node, 1};
    std::vector<Site> chosen;
    if (!shape.simple || shape.spread || shape.preferred != nullptr) [[unlikely]]
      chosen = chooser_.Find(*pick.request);
    // The planner may have narrowed a gap that the search counted on.
    if (!shape.simple && chosen.empty()) continue;
    const auto sites =
        chosen.empty() ? absl::MakeConstSpan(&found, 1) : absl::MakeConstSpan(chosen);
    grant(*pick.request, sites);
    for (const Site& site : sites) {
      if (site.node->freed_entry.linked()) Index(*site.node);
    }
  }
  return false;
}

}  // namespace fairshare
