#include "scheduler/placement/placer.h"

#include <algorithm>

#include "scheduler/tree/entries.h"

namespace fairshare {

void Placer::NoteRoom(Node& node) {
  nodes_.NoteChange(node);
  nodes_.NoteMoreRoom();
  if (!std::exchange(node.freed, true)) newly_freed_.push_back(&node);
}

bool Placer::HasUntriedWork() const {
  const Queue& root = tree_.root();
  return root.reopened || std::ranges::any_of(root.parts, [](const std::unique_ptr<Part>& part) {
           const WaitingSummary* const waiting = WaitingBelow(*part);
           return waiting != nullptr && waiting->untried();
         });
}

bool Placer::HasWork() const {
  return !newly_freed_.empty() || !freed_.empty() || HasUntriedWork();
}

void Placer::Index(Node& node) {
  if (node.state == NodeState::kReady) {
    freed_.Put(node.freed_entry, PackingKeyOf(node),
               {Sketch(node.free, node.kinds), node.pool_bits});
  } else {
    freed_.Remove(node.freed_entry);
  }
}

bool Placer::Place(int64_t budget, absl::FunctionRef<void(Request&, Node&)> grant) {
  for (Node* const node : newly_freed_) {
    node->freed = false;
    Index(*node);
  }
  newly_freed_.clear();
  for (const int64_t last = work() + budget; work() < last;) {
    const Pick pick = search_.Run(tree_.root());
    for (ShapeGroup* const group : search_.roomless()) ledger_.MarkTried(*group);
    if (pick.request == nullptr) {
      ledger_.CloseReopened();
      freed_.Clear();
      return true;
    }
    grant(*pick.request, *pick.node);
    if (pick.node->freed_entry.linked()) Index(*pick.node);
  }
  return false;
}

}  // namespace fairshare
