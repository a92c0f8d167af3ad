#include "server/loop.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace fairshare {
namespace {

// A slice takes about a millisecond, so keeping the shares on show fresh takes a tenth of the loop.
constexpr absl::Duration kBetweenShareSlices = absl::Milliseconds(10);
constexpr absl::Duration kLongestSleep = absl::Seconds(1);

void LogChanges(const Changes& changes) {
  constexpr size_t kMostNamed = 20;
  if (changes.nodes.size() > kMostNamed) {
    const auto lost =
        std::ranges::count_if(changes.nodes, [](const Node* node) { return node->facts.lost; });
    spdlog::info("{} nodes registered and {} were lost", std::ssize(changes.nodes) - lost, lost);
  } else {
    for (const Node* const node : changes.nodes) {
      spdlog::log(node->facts.lost ? spdlog::level::warn : spdlog::level::info, "node {} {}",
                  node->facts.spec.name, node->facts.lost ? "is lost" : "registered");
    }
  }
  for (const App* const app : changes.apps) {
    spdlog::debug("app {} ({}) in {} is {}", Number(app->id()), app->facts.settings.name,
                  app->facts.queue, app->live() ? "live" : "over");
  }
}

}  // namespace

// The wall clock is read once, so that setting it cannot expire a node or a lease.
absl::Time Loop::Now() const {
  return started_ + absl::FromChrono(std::chrono::steady_clock::now() - started_steady_);
}

absl::Duration Loop::Patience() const {
  const State& state = scheduler_.state();
  if (!state.settled) return absl::ZeroDuration();
  const absl::Time shares_due = state.shares.fresh() ? absl::InfiniteFuture() : next_share_slice_;
  return std::min(kLongestSleep, std::min(scheduler_.next_timer(), shares_due) - Now());
}

void Loop::Run() {
  std::vector<std::shared_ptr<Task>> batch;
  while (inbox_.Take(Patience(), batch)) {
    Step(batch);
    batch.clear();
  }
}

void Loop::Step(std::vector<std::shared_ptr<Task>>& batch) {
  const absl::Time now = Now();
  scheduler_.AdvanceTo(now);
  for (const std::shared_ptr<Task>& task : batch) task->Apply(scheduler_);
  scheduler_.Schedule();
  if (!scheduler_.state().shares.fresh() && now >= next_share_slice_) {
    scheduler_.WorkOnShares();
    next_share_slice_ = Now() + kBetweenShareSlices;
  }
  Outbox outbox;
  for (std::shared_ptr<Task>& task : batch) {
    task->Answer(scheduler_);
    outbox.push_back(std::move(task));
  }
  for (Pusher* const pusher : pushers_) pusher->Push(scheduler_.state(), outbox);
  LogChanges(scheduler_.changes());
  scheduler_.ClearChanges();
  for (const std::shared_ptr<Delivery>& delivery : outbox) delivery->Send();
}

}  // namespace fairshare
