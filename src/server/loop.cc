#include "server/loop.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/duration.h"
#include "base/status.h"
#include "scheduler/inspect/explain_holds.h"

namespace fairshare {
namespace {

// A slice takes about a millisecond, so keeping the shares on show fresh takes a tenth of the loop.
constexpr absl::Duration kBetweenShareSlices = absl::Milliseconds(10);

// Short enough that any pause which could cost a node its timeout is told from a sleep.
absl::Duration LongestSleep(const Scheduler& core) {
  return std::min(absl::Seconds(1), core.options().timeouts.node_unreachable / 4);
}

constexpr size_t kMostNamed = 20;

void LogNode(const CoreView& view, const NodeFacts& node) {
  const char* standing = node.drains() ? "is out of service" : "is in service";
  if (node.lost) standing = "is lost";
  if (!node.removed)
    spdlog::log(node.lost ? spdlog::level::warn : spdlog::level::info, "node {} {}", node.spec.name,
                standing);
  for (const auto& [path, amounts] : node.spec.reserved) {
    if (view.tree.Find(path) == nullptr)
      spdlog::warn("node {} reserves room for {}, but there is no such queue", node.spec.name,
                   path);
  }
}

void LogPreemptions(const Changes& changes) {
  size_t named = 0;
  for (const AllocationFacts& facts : changes.allocations) {
    if (facts.reason != EndReason::kPreempted || facts.state != AllocationState::kEnded ||
        facts.notice.get() == nullptr)
      continue;
    if (++named <= kMostNamed)
      spdlog::info("allocation {} of app {} was preempted {}", Number(facts.id), Number(facts.app),
                   NoticeText(*facts.notice.get()));
  }
  if (named > kMostNamed) spdlog::info("{} more were preempted", named - kMostNamed);
}

void LogChanges(const CoreView& view) {
  const Changes& changes = view.changes;
  LogPreemptions(changes);
  if (changes.nodes.size() > kMostNamed) {
    const auto lost =
        std::ranges::count_if(changes.nodes, [](const Node* node) { return node->facts.lost; });
    spdlog::info("{} nodes registered and {} were lost", std::ssize(changes.nodes) - lost, lost);
  } else {
    for (const Node* const node : changes.nodes) LogNode(view, node->facts);
  }
  for (const App* const app : changes.apps) {
    spdlog::debug("app {} ({}) in {} is {}", Number(app->id()), app->facts.settings.name,
                  app->facts.queue, app->live() ? "live" : "over");
  }
}

}  // namespace

absl::Status Recover(Stored stored, absl::Time now, Scheduler& scheduler, TokenTable& tokens) {
  scheduler.AdvanceTo(now);
  RETURN_IF_ERROR(scheduler.Restore(std::move(stored.facts)));
  tokens.Reset(stored.tokens, std::move(stored.signing_key), stored.people);
  return tokens.EnsureSigningKey();
}

absl::Time Loop::NextStep() const {
  const CoreView& view = scheduler_.view();
  if (!view.settled || !has_stepped_) return view.now;
  const absl::Time shares_due = view.shares.fresh() ? absl::InfiniteFuture() : next_share_slice_;
  return std::min({view.now + LongestSleep(scheduler_), scheduler_.next_timer(), shares_due});
}

void Loop::Step(absl::Time now, const std::vector<std::shared_ptr<Task>>& batch) {
  const CoreView& view = scheduler_.view();
  // The daemon was stopped, swapped out or stuck on the disk, and may have missed heartbeats.
  if (const absl::Duration gap = now - view.now; gap > 3 * LongestSleep(scheduler_)) {
    spdlog::warn("the daemon did not run for {}; every node and lease gets its full time again",
                 DurationText(gap));
    scheduler_.ResumeAt(now);
  }
  scheduler_.AdvanceTo(now);
  for (const std::shared_ptr<Task>& task : batch) task->Apply(scheduler_);
  scheduler_.Schedule();
  if (!view.shares.fresh() && now >= next_share_slice_) {
    scheduler_.WorkOnShares();
    next_share_slice_ = now + kBetweenShareSlices;
  }
  Outbox outbox;
  for (const std::shared_ptr<Task>& task : batch) {
    task->Answer(scheduler_);
    outbox.push_back(task);
  }
  for (Pusher* const pusher : pushers_) pusher->Push(view, outbox);
  LogChanges(view);
  records_.clear();
  recorder_.Record(view, records_);
  tokens_.Record(records_);
  for (const std::shared_ptr<Task>& task : batch) task->Record(records_);
  for (Pusher* const pusher : pushers_) pusher->Record(records_);
  has_stepped_ = true;
  scheduler_.ClearChanges();
  commits_.Push(records_, std::move(outbox));
}

}  // namespace fairshare
