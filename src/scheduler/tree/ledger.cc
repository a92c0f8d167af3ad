#include "scheduler/tree/ledger.h"

#include <algorithm>
#include <functional>

#include "scheduler/shares/staleness.h"
#include "scheduler/tree/entries.h"
#include "scheduler/tree/keys.h"

namespace fairshare {
namespace {

void RefreshGroup(ShapeGroup& group) {
  if (!Waits(group)) {
    group.part->groups.Remove(group.entry);
    return;
  }
  if (!group.entry.linked()) group.untried = true;
  group.part->groups.Put(group.entry, group.waiting.top().key, SummaryOf(group));
}

void StartWaiting(Request& request) {
  Ask& ask = *request.ask;
  if (ask.waiting.empty()) {
    ask.waiting_place = ask.app->waiting_asks.size();
    ask.app->waiting_asks.push_back(&ask);
  }
  ask.waiting.insert(
      std::ranges::upper_bound(ask.waiting, request.ordinal, std::greater(), &Request::ordinal),
      &request);
}

void StopWaiting(Request& request) {
  Ask& ask = *request.ask;
  ask.waiting.erase(
      std::ranges::lower_bound(ask.waiting, request.ordinal, std::greater(), &Request::ordinal));
  if (!ask.waiting.empty()) return;
  auto& asks = ask.app->waiting_asks;
  asks[ask.waiting_place] = asks.back();
  asks.back()->waiting_place = ask.waiting_place;
  asks.pop_back();
  ask.group->waiting.Remove(ask);
  RefreshGroup(*ask.group);
}

void RefreshAsk(Ask& ask) {
  OrderKey key = ask.app->key;
  key.request = ask.waiting.back()->ordinal;
  ask.group->waiting.Put(ask, key);
  RefreshGroup(*ask.group);
}

bool MaxMayBar(const Queue& queue, KindSet kinds) {
  for (const Kind kind : kinds& queue.max_kinds) {
    if (queue.totals.usage()[kind] + queue.largest_request[kind] > queue.max[kind]) return true;
  }
  return false;
}

}  // namespace

void Ledger::PushUp(Request& request, int64_t running, int64_t pending) {
  App& app = *request.app;
  const Shape& shape = *request.shape;
  ShapeGroup& group = *request.group;

  const bool waited = request.pending > 0;
  request.running += running;
  request.pending += pending;
  group.pending += pending;
  app.totals.Add(shape.amounts, shape.kinds, running, pending);
  AddRunnableDemand(group, running + (group.viable ? pending : 0));

  if (!waited && request.pending > 0) StartWaiting(request);
  if (waited && request.pending == 0) StopWaiting(request);
  RekeyApp(app);
  if (waited != (request.pending > 0) && !request.ask->waiting.empty()) RefreshAsk(*request.ask);

  for (Queue* queue = app.queue; queue != nullptr; queue = queue->parent) {
    if (running < 0 && MaxMayBar(*queue, shape.kinds)) Reopen(*queue);
    queue->totals.Add(shape.amounts, shape.kinds, running, pending);
    RekeyQueue(*queue);
  }
}

void Ledger::AddRunnableDemand(ShapeGroup& group, int64_t allocations) {
  if (allocations == 0) return;
  Part& part = *group.part;
  part.runnable_demand.AddTimes(group.shape->amounts, part.kinds, allocations);
  if (!shares_stale_) shares_stale_ = DemandMovesShare(part);
}

void Ledger::RekeyApp(App& app) {
  if (app.waiting_asks.empty()) return;
  const OrderKey key = AppKey(app, tree_);
  if (KeyStillServes(app, key)) return;
  app.key = key;
  for (Ask* const ask : app.waiting_asks) RefreshAsk(*ask);
  moved_asks_ += std::ssize(app.waiting_asks);
}

void Ledger::RekeyQueue(Queue& queue) {
  if (queue.parent == nullptr) return;
  const double measure = WeightedMeasure(queue, tree_);
  for (const std::unique_ptr<Part>& part : queue.parts) {
    const WaitingSummary* const below = WaitingBelow(*part);
    if (below == nullptr) {
      part->parent->children.Remove(part->entry);
      continue;
    }
    OrderKey key = QueueKey(queue, part->kinds, measure);
    part->own_ratio = key.ratio;
    key.ratio = std::min(key.ratio, LowestChildRatio(*part));
    if (queue.reopened) [[unlikely]] {
      WaitingSummary untried = *below;
      untried.MarkUntried(true);
      part->parent->children.Put(part->entry, key, untried);
    } else {
      part->parent->children.Put(part->entry, key, *below);
    }
  }
}

void Ledger::RefreshPath(Queue& leaf) {
  for (Queue* queue = &leaf; queue != nullptr; queue = queue->parent) RekeyQueue(*queue);
}

void Ledger::ReviewViability(ShapeGroup& group) {
  const bool viable = IsViable(*group.part->queue, *group.shape);
  if (viable == group.viable) return;
  group.viable = viable;
  AddRunnableDemand(group, viable ? group.pending : -group.pending);
  RefreshGroup(group);
  RefreshPath(*group.part->queue);
}

void Ledger::ReviewMaxes(const std::vector<Queue*>& queues) {
  for (Queue* const queue : queues) {
    std::vector<const Queue*> below = {queue};
    while (!below.empty()) {
      const Queue& next = *below.back();
      below.pop_back();
      if (next.parts.empty()) continue;
      below.insert(below.end(), next.children.begin(), next.children.end());
      for (auto at = groups_.lower_bound({next.age, 0});
           at != groups_.end() && at->first.first == next.age; ++at) {
        ReviewViability(at->second);
      }
    }
    Reopen(*queue);
    RefreshPath(*queue);
  }
}

void Ledger::MarkTried(ShapeGroup& group) {
  if (!std::exchange(group.untried, false)) return;
  RefreshGroup(group);
  RefreshPath(*group.part->queue);
}

void Ledger::Reopen(Queue& queue) {
  if (!std::exchange(queue.reopened, true)) reopened_.push_back(&queue);
}

void Ledger::CloseReopened() {
  for (Queue* const queue : reopened_) {
    queue->reopened = false;
    RefreshPath(*queue);
  }
  reopened_.clear();
}

void Ledger::Attach(Request& request, Shape& shape) {
  App& app = *request.app;
  Ask& ask = app.asks[shape.id];
  if (ask.app == nullptr) {
    ask.app = &app;
    ask.group = &GroupFor(*app.queue, shape);
    ask.group->waiting.Reserve(++ask.group->asks);
    app.waiting_asks.reserve(std::bit_ceil(app.asks.size()));
  }
  ask.waiting.reserve(std::bit_ceil(++ask.requests));
  request.ask = &ask;
  request.group = ask.group;
  request.shape = &shape;
  request.part = ask.group->part;
  request.leaf = app.queue;
}

ShapeGroup& Ledger::GroupFor(Queue& leaf, Shape& shape) {
  ShapeGroup& group = groups_[{leaf.age, shape.id}];
  if (group.shape != nullptr) return group;
  group.shape = &shape;
  group.part = &PartFor(leaf, shape.kinds);
  group.viable = IsViable(leaf, shape);
  ++group.part->members;
  shape.groups[leaf.age] = &group;
  for (Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    for (const Kind kind : shape.kinds) {
      queue->largest_request[kind] = std::max(queue->largest_request[kind], shape.amounts[kind]);
    }
  }
  return group;
}

Part& Ledger::PartFor(Queue& queue, KindSet kinds) {
  auto* const place = std::ranges::lower_bound(queue.parts, kinds, {},
                                               [](const auto& part) { return part->kinds; });
  if (place != queue.parts.end() && (*place)->kinds == kinds) return **place;
  Part& part = **queue.parts.insert(place, std::make_unique<Part>());
  part.queue = &queue;
  part.kinds = kinds;
  if (queue.parent != nullptr) {
    part.parent = &PartFor(*queue.parent, kinds);
    ++part.parent->members;
  }
  if (queue.is_leaf()) {
    ++kind_sets_[kinds];
    ++leaf_parts_;
  }
  return part;
}

std::vector<Shape*> Ledger::Detach(App& app) {
  std::vector<Shape*> unused;
  for (const auto& [shape_id, ask] : app.asks) {
    ShapeGroup& group = *ask.group;
    if (--group.asks > 0) continue;
    group.shape->groups.erase(app.queue->age);
    if (group.shape->groups.empty()) unused.push_back(group.shape);
    DropMember(*group.part);
    groups_.erase({app.queue->age, shape_id});
  }
  app.asks.clear();
  for (const std::unique_ptr<Request>& request : app.requests) {
    request->ask = nullptr;
    request->group = nullptr;
    request->shape = nullptr;
    request->part = nullptr;
    request->leaf = nullptr;
  }
  return unused;
}

void Ledger::DropMember(Part& part) {
  if (--part.members > 0) return;
  Queue& queue = *part.queue;
  if (queue.is_leaf()) {
    if (--kind_sets_[part.kinds] == 0) kind_sets_.erase(part.kinds);
    --leaf_parts_;
    shares_stale_ = true;
  }
  if (part.parent != nullptr) DropMember(*part.parent);
  queue.parts.erase(std::ranges::find(queue.parts, &part, &std::unique_ptr<Part>::get));
  if (queue.parts.empty()) queue.largest_request = {};
}

}  // namespace fairshare
