#include "scheduler/inspect/wait_reason.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "scheduler/tree/keys.h"

namespace fairshare {
namespace {

std::string Describe(const Selector& selector) {
  return absl::StrJoin(selector, ",", [](std::string* out, const auto& term) {
    absl::StrAppend(out, term.first, "=", absl::StrJoin(term.second, "|"));
  });
}

std::string Amount(const KindTable& kinds, Kind kind, int64_t units) {
  return FormatAmount(kinds.ToAmount(kind, units), kinds.unit(kind));
}

}  // namespace

WaitReason WhyWaiting(const State& state, const Request& request) {
  if (request.pending == 0) return {};
  const Shape& shape = *request.shape;
  const KindTable& kinds = state.kinds;
  const Selector& selector = shape.pool->selector;
  const std::string nodes = selector.empty() ? "no node" : "no node with " + Describe(selector);
  if (shape.pool->by_capacity.empty()) {
    return {WaitCause::kNoMatchingNode, nodes + " is in the cluster"};
  }
  const std::string needs = kinds.Format(request.spec.resources);
  if (!shape.possible) {
    return {WaitCause::kTooLarge, absl::StrCat(nodes, " could hold ", needs, ", even when empty")};
  }
  const Queue& leaf = *request.app->queue;
  if (const auto [queue, kind] = FindMaxBar(leaf, shape, MaxCheck::kEvenIfEmpty);
      queue != nullptr) {
    return {WaitCause::kAboveMax,
            absl::StrCat("needs ", Amount(kinds, kind, shape.amounts[kind]), " ", kinds.name(kind),
                         ", but the max of ", queue->path, " is ",
                         Amount(kinds, kind, queue->max[kind]))};
  }
  if (const auto [queue, kind] = FindMaxBar(leaf, shape, MaxCheck::kNow); queue != nullptr) {
    return {WaitCause::kAtMax,
            absl::StrCat(queue->path, " holds ", Amount(kinds, kind, queue->totals.usage()[kind]),
                         " of its max of ", Amount(kinds, kind, queue->max[kind]), " ",
                         kinds.name(kind))};
  }
  if (state.nodes.CountIn(NodeState::kReady) == 0) {
    return {WaitCause::kNoRoom, "every node is unreachable"};
  }
  return {WaitCause::kNoRoom, absl::StrCat(nodes, " has ", needs, " free")};
}

WaitReason WhyWaiting(const State& state, const App& app) {
  if (app.waiting_asks.empty()) return {};
  const Ask* const oldest = std::ranges::min(
      app.waiting_asks, {}, [](const Ask* ask) { return ask->waiting.back()->ordinal; });
  return WhyWaiting(state, *oldest->waiting.back());
}

}  // namespace fairshare
