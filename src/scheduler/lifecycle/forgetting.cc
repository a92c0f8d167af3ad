#include "scheduler/lifecycle/forgetting.h"

namespace fairshare {
namespace {

void ForgetOldestAllocation(State& state) {
  Allocation& allocation = *state.past.allocations.front();
  state.past.allocations.pop_front();
  App& app = *allocation.request->app;
  app.events.ForgetThrough(allocation.facts.end_event);
  (allocation.older == nullptr ? app.oldest : allocation.older->newer) = allocation.newer;
  (allocation.newer == nullptr ? app.newest : allocation.newer->older) = allocation.older;
  --allocation.node->remembered_allocations;
  state.allocations.Erase(allocation);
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
    state.apps.Erase(app);
  }
  while (past.nodes.size() > retention.nodes) {
    Node& node = *state.nodes.Find(past.nodes.begin()->second);
    // The placer still has it on a list.
    if (node.freed) return;
    past.nodes.erase(past.nodes.begin());
    while (node.remembered_allocations > 0) ForgetOldestAllocation(state);
    state.nodes.Erase(node);
  }
}

}  // namespace fairshare
