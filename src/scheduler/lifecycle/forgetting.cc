#include "scheduler/lifecycle/forgetting.h"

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

void ForgetOldestAllocation(State& state) {
  Allocation& allocation = *state.past.allocations.front();
  state.past.allocations.pop_front();
  App& app = *allocation.request->app;
  app.events.ForgetThrough(allocation.facts.end_event);
  (allocation.older == nullptr ? app.oldest : allocation.older->newer) = allocation.newer;
  (allocation.newer == nullptr ? app.newest : allocation.newer->older) = allocation.older;
  --allocation.node->remembered_allocations;
  state.changes.forgotten.allocations.push_back(allocation.facts.id);
  state.allocations.Erase(allocation);
  PrefetchNext(state.past.allocations);
}

}  // namespace

// Allocations point at their app and node, so they go first. Those that this takes along ended
// before the app or node did.
void ForgetOldest(State& state) {
  const Retention& retention = state.options.retention;
  Past& past = state.past;
  while (past.allocations.size() > retention.allocations) ForgetOldestAllocation(state);
  while (past.apps.size() > retention.apps) {
    App& app = *past.apps.front();
    past.apps.pop_front();
    while (app.oldest != nullptr) ForgetOldestAllocation(state);
    state.changes.forgotten.apps.emplace_back(app.id(), app.requests.size());
    state.apps.Erase(app);
  }
  // A refresh keeps its place in the list of queues.
  if (!state.shares.refreshing()) {
    state.tree.RemoveIdle([&](Queue& queue) {
      state.ledger.Forget(queue);
      state.changes.forgotten.queues.push_back(queue.path);
    });
  }
  state.changes.forgotten.pasts = state.tree.ForgetOldPasts();
  while (past.nodes.size() > retention.nodes) {
    Node& node = *state.nodes.Find(past.nodes.begin()->second);
    // The placer still has it on a list.
    if (node.freed || node.freed_entry.linked()) return;
    past.nodes.erase(past.nodes.begin());
    while (node.remembered_allocations > 0) ForgetOldestAllocation(state);
    state.changes.forgotten.nodes.push_back(node.id());
    state.node_index.CatchUp();
    state.nodes.Erase(node);
  }
}

}  // namespace fairshare
