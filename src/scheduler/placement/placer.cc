#include "scheduler/placement/placer.h"

#include <algorithm>
#include <functional>

#include "scheduler/tree/entries.h"

namespace fairshare {

void Placer::NoteRoom(Node& node) {
  nodes_.NoteChange(node);
  nodes_.NoteMoreRoom();
  if (!std::exchange(node.freed, true)) freed_.push_back(&node);
}

bool Placer::HasUntriedWork() const {
  const Queue& root = tree_.root();
  return root.reopened || std::ranges::any_of(root.parts, [](const std::unique_ptr<Part>& part) {
           const WaitingSummary* const waiting = WaitingBelow(*part);
           return waiting != nullptr && waiting->untried();
         });
}

bool Placer::HasWork() const { return !freed_.empty() || !to_fill_.empty() || HasUntriedWork(); }

bool Placer::Place(int64_t budget, absl::FunctionRef<void(Request&, Node&)> grant) {
  const int64_t last_visit = search_.visits() + budget;
  while (HasWork()) {
    if (search_.visits() >= last_visit) return false;
    if (to_fill_.empty()) {
      std::swap(to_fill_, freed_);
      if (to_fill_.size() > 1)
        std::ranges::sort(to_fill_, std::greater(),
                          [](const Node* node) { return PackingKeyOf(*node); });
    }
    Node* const node = to_fill_.empty() ? nullptr : to_fill_.back();
    const bool takes_work = node != nullptr && node->state == NodeState::kReady;
    const Pick pick = search_.Run(tree_.root(), takes_work ? node : nullptr);
    for (ShapeGroup* const group : search_.roomless()) ledger_.MarkTried(*group);
    if (pick.request != nullptr) {
      grant(*pick.request, *pick.node);
      continue;
    }
    // The search has just tried the reopened queues on every node.
    ledger_.CloseReopened();
    if (node != nullptr) {
      node->freed = false;
      to_fill_.pop_back();
    }
    // Whatever is still untried is barred by a max, and would only fail again.
    if (to_fill_.empty() && freed_.empty()) break;
  }
  return true;
}

}  // namespace fairshare
