#include "scheduler/execution/forgetting.h"

namespace fairshare {
namespace {

// They ended long ago and have left the cache. Each stage reads what the one before has fetched.
[[gnu::always_inline]] inline void PrefetchNext(const std::deque<Allocation*>& ended) {
  if (ended.size() <= 4) return;
  PrefetchAll(*ended[4]);
  const Allocation& soon = *ended[2];
  Prefetch(*soon.request, soon.node->remembered_allocations);
  if (soon.older != nullptr) Prefetch(soon.older->newer);
  if (soon.newer != nullptr) Prefetch(soon.newer->older);
  const App& next = *ended.front()->request->app;
  Prefetch(next.events, next.newest);
}

void ForgetOldestAllocation(Tables& tables) {
  Allocation& allocation = *tables.past.allocations.front();
  tables.past.allocations.pop_front();
  App& app = *allocation.request->app;
  app.events.ForgetThrough(allocation.facts.end_event);
  (allocation.older == nullptr ? app.oldest : allocation.older->newer) = allocation.newer;
  (allocation.newer == nullptr ? app.newest : allocation.newer->older) = allocation.older;
  --allocation.node->remembered_allocations;
  tables.changes.forgotten.allocations.push_back(allocation.facts.id);
  tables.allocations.Erase(allocation);
  PrefetchNext(tables.past.allocations);
}

}  // namespace

// Allocations point at their app and node, so they go first. Those that this takes along ended
// before the app or node did.
void ForgetOldest(const Retention& retention, Tables& tables, Ledger& ledger,
                  const ShareKeeper& shares, NodeIndex& index) {
  Past& past = tables.past;
  while (past.allocations.size() > retention.allocations) ForgetOldestAllocation(tables);
  while (past.apps.size() > retention.apps) {
    App& app = *past.apps.front();
    past.apps.pop_front();
    while (app.oldest != nullptr) ForgetOldestAllocation(tables);
    tables.changes.forgotten.apps.emplace_back(app.id(), app.requests.size());
    tables.apps.Erase(app);
  }
  // A refresh keeps its place in the list of queues.
  if (!shares.refreshing()) {
    ledger.RemoveIdleUsers();
    tables.tree.RemoveIdle([&](Queue& queue) {
      ledger.Forget(queue);
      tables.changes.forgotten.queues.push_back(queue.path);
    });
  }
  ledger.lags().ForgetIdle(retention.lags);
  tables.changes.forgotten.pasts = tables.tree.ForgetOldPasts();
  while (past.nodes.size() > retention.nodes) {
    Node& node = *tables.nodes.Find(past.nodes.begin()->second);
    // The placer still has it on a list.
    if (node.freed || node.freed_entry.linked()) return;
    past.nodes.erase(past.nodes.begin());
    while (node.remembered_allocations > 0) ForgetOldestAllocation(tables);
    tables.changes.forgotten.nodes.push_back(node.id());
    index.CatchUp();
    tables.nodes.Erase(node);
  }
}

}  // namespace fairshare
