#include "scheduler/execution/forgetting.h"

#include "absl/container/flat_hash_set.h"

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

void ForgetAllocation(Tables& tables, Allocation& allocation) {
  App& app = *allocation.request->app;
  app.events.ForgetThrough(allocation.facts.end_event);
  (allocation.older == nullptr ? app.oldest : allocation.older->newer) = allocation.newer;
  (allocation.newer == nullptr ? app.newest : allocation.newer->older) = allocation.older;
  --allocation.node->remembered_allocations;
  tables.changes.forgotten.allocations.push_back(allocation.facts.id);
  tables.allocations.Erase(allocation);
}

void ForgetOldestAllocation(Tables& tables) {
  Allocation& allocation = *tables.past.allocations.front();
  tables.past.allocations.pop_front();
  ForgetAllocation(tables, allocation);
  PrefetchNext(tables.past.allocations);
}

void EraseApp(Tables& tables, App& app) {
  tables.changes.forgotten.apps.emplace_back(app.id(), app.requests.size());
  tables.apps.Erase(app);
}

// It reads the whole past, so it makes room for a while. The newest app always stays.
void ForgetOldestOf(const std::string& user, size_t most_bytes, Tables& tables) {
  const UserLoad& load = tables.loads.Of(user);
  if (load.retired_bytes <= most_bytes) return;
  std::vector<App*> apps;
  while (load.retired.size() > 1 && load.retired_bytes > most_bytes / 4 * 3)
    tables.loads.Forget(*apps.emplace_back(load.retired.front()));
  const absl::flat_hash_set<const App*> doomed(apps.begin(), apps.end());
  std::erase_if(tables.past.apps, [&](const App* app) { return doomed.contains(app); });
  std::erase_if(tables.past.allocations, [&](Allocation* allocation) {
    const bool goes = doomed.contains(allocation->request->app);
    if (goes) ForgetAllocation(tables, *allocation);
    return goes;
  });
  for (App* const app : apps) EraseApp(tables, *app);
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
    tables.loads.Forget(app);
    EraseApp(tables, app);
  }
  if (tables.loads.any_grown()) {
    for (const std::string& user : tables.loads.TakeGrown())
      ForgetOldestOf(user, retention.bytes_of_user, tables);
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
