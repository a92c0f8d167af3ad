#include "scheduler/execution/relocator.h"

#include <map>
#include <utility>

#include "scheduler/placement/occupancy.h"

namespace fairshare {

void Relocator::Enter(App& app, Queue& leaf) {
  ledger_.Enter(app, leaf);
  tables_.tree.NoteAppEntered(leaf, app.facts.settings.user);
  const bool created = leaf.origin == QueueOrigin::kCreated;
  if (app.facts.queue == leaf.path && app.facts.in_created_queue == created) return;
  app.facts.queue = leaf.path;
  app.facts.in_created_queue = created;
  tables_.changes.NoteFacts(app);
}

void Relocator::Move(App& app, Queue& leaf) {
  TakeOut(app);
  PutAllBack([&](const App& /*only*/) -> Queue& { return leaf; });
}

void Relocator::Reshape(Request& request, Shape& shape) {
  const Ledger::Charge charge = ledger_.Uncharge(request);
  Shape* const unused = ledger_.Detach(request);
  placer_.shapes().Attach(request, shape);
  if (unused != nullptr && unused != &shape) placer_.shapes().Drop(*unused);
  ledger_.Recharge(request, charge);
  holds_.NoteChange();
}

void Relocator::TakeOut(App& app) {
  Taken& taken = taken_.emplace_back(Taken{.app = &app, .allocations = AllocationsOf(app)});
  for (const Allocation* const allocation : taken.allocations)
    ledger_.ChargeByNode(*allocation, -1);
  for (const std::unique_ptr<Request>& request : app.requests)
    taken.requests.emplace_back(request->shape, ledger_.Uncharge(*request));
  // Every shape is about to be used again.
  ledger_.Leave(app);
  tables_.tree.NoteAppLeft(*std::exchange(app.queue, nullptr));
}

void Relocator::PutAllBack(absl::FunctionRef<Queue&(const App&)> leaf_for) {
  std::map<NodeId, Node*> reserving;
  for (const Taken& taken : std::exchange(taken_, {})) {
    Enter(*taken.app, leaf_for(*taken.app));
    for (const std::unique_ptr<Request>& request : taken.app->requests) {
      const auto& [shape, charge] = taken.requests[request->ordinal];
      placer_.shapes().Attach(*request, *shape);
      ledger_.Recharge(*request, charge);
    }
    holds_.NoteChange();
    for (const Allocation* const allocation : taken.allocations) {
      ledger_.ChargeByNode(*allocation, 1);
      if (allocation->node->reserves) reserving[allocation->node->id()] = allocation->node;
    }
  }
  for (const auto& [id, node] : reserving) {
    RecountTaken(*node);
    holds_.NoteRoomOn(*node, tables_.now);
    placer_.NoteRoom(*node);
  }
}

}  // namespace fairshare
