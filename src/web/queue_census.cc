#include "web/queue_census.h"

#include <algorithm>

#include "api/to_proto.h"
#include "scheduler/accounting/keys.h"

namespace fairshare {
namespace {

void CountQueue(const CoreView& view, const Queue& queue, CountedQueue& out) {
  const Quantities demand = queue.totals.demand();
  out.path = queue.path;
  out.id = queue.id;
  out.parent_id = queue.parent == nullptr ? 0 : queue.parent->id;
  out.leaf = queue.is_leaf();
  out.created = queue.origin == QueueOrigin::kCreated;
  out.standing = StandingOf(view, queue);
  out.size = PartOfCluster(view, demand, view.tree.capacity_kinds());
  static const Lag kNone;
  const Lag* const found = view.ledger.lags().Of(queue);
  const Lag& lag = found == nullptr ? kNone : *found;
  for (Kind kind = 0; kind < view.kinds.size(); ++kind) {
    for (const int64_t units : {queue.totals.usage()[kind], queue.fair_share[kind], demand[kind]})
      out.figures.push_back(static_cast<float>(view.kinds.ToAmount(kind, units)));
    for (const double seconds : {lag.delivered[kind], lag.due[kind]})
      out.figures.push_back(
          static_cast<float>(seconds / 3600 / LaneUnitsPerAmount(view.kinds.unit(kind))));
  }
}

absl::Status CountAllQueues(Reading& reading, QueueCensus& census) {
  uint64_t root_age = 0;
  uint64_t next_age = 0;
  return reading.InSlices([&](Slice& slice) -> absl::StatusOr<bool> {
    const CoreView& view = slice.view();
    const auto& queues = view.tree.queues();
    // A reload gives every queue a new age.
    if (std::exchange(root_age, queues.front()->age) != queues.front()->age) {
      slice.FreshenShares();
      census.queues.clear();
      census.queues.reserve(queues.size() + queues.size() / 8);
      next_age = 0;
    }
    for (auto at = std::ranges::lower_bound(queues, next_age, {},
                                            [](const auto& queue) { return queue->age; });
         at != queues.end(); ++at) {
      next_age = (*at)->age;
      if (slice.IsOver()) return false;
      CountQueue(view, **at, census.queues.emplace_back());
    }
    census.time = view.now;
    for (Kind kind = 0; kind < view.kinds.size(); ++kind)
      census.kinds.push_back(view.kinds.name(kind));
    return true;
  });
}

}  // namespace

void QueueCensus::Link() {
  absl::flat_hash_map<uint64_t, CountedQueue*> by_id;
  for (CountedQueue& queue : queues) {
    // A kind may have come between two slices.
    queue.figures.resize(kFiguresPerKind * kinds.size());
    if (!by_path.emplace(queue.path, &queue).second) continue;
    if (const auto parent = by_id.find(queue.parent_id); parent != by_id.end()) {
      parent->second->children.push_back(&queue);
      queue.depth = parent->second->depth + 1;
    }
    if (!queue.leaf) by_id[queue.id] = &queue;
  }
}

std::vector<const CountedQueue*> QueueCensus::TopDown() const {
  std::vector<const CountedQueue*> all = {&queues.front()};
  for (size_t next = 0; next < all.size(); ++next) {
    const CountedQueue& parent = *all[next];
    all.insert(all.end(), parent.children.begin(), parent.children.end());
  }
  std::ranges::stable_partition(all, [](const CountedQueue* queue) { return !queue->created; });
  return all;
}

SharedAnswers<QueueCensus>::Shared CensusTaker::Latest() {
  return answers_.Get("", [&](Reading& reading) -> absl::StatusOr<QueueCensus> {
    QueueCensus census;
    RETURN_IF_ERROR(CountAllQueues(reading, census));
    census.Link();
    CountTimeUnder(census);
    return census;
  });
}

// The time between two censuses counts if the queue was under at both.
void CensusTaker::CountTimeUnder(QueueCensus& census) {
  constexpr absl::Duration kLongestGap = absl::Minutes(1);
  const absl::Duration gap = census.time - std::exchange(last_taken_, census.time);
  const double seconds = gap > kLongestGap ? 0 : std::max(0.0, absl::ToDoubleSeconds(gap));
  const auto before = std::exchange(under_, {});
  for (CountedQueue& queue : census.queues) {
    const bool under = queue.standing.place == ShareStanding::Place::kUnder;
    if (const auto known = before.find(queue.path); known != before.end())
      queue.seconds_under = known->second.first + (under && known->second.second ? seconds : 0);
    if (under || queue.seconds_under > 0) under_[queue.path] = {queue.seconds_under, under};
  }
}

absl::StatusOr<std::deque<ShownQueue>> ShowQueues(Reading& reading,
                                                  const std::vector<const CountedQueue*>& chosen) {
  std::deque<ShownQueue> shown;
  size_t next = 0;
  RETURN_IF_ERROR(reading.InSlices([&](Slice& slice) -> absl::StatusOr<bool> {
    if (next == 0) slice.FreshenShares();
    for (; next < chosen.size() && !slice.IsOver(); ++next) {
      const Queue* const queue = slice.view().tree.Find(chosen[next]->path);
      if (queue == nullptr) continue;
      ShownQueue& out = shown.emplace_back();
      out.counted = chosen[next];
      out.standing = StandingOf(slice.view(), *queue);
      Describe(slice.view(), *queue, out.queue);
    }
    return next == chosen.size();
  }));
  return shown;
}

}  // namespace fairshare
