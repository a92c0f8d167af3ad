#include "server/plan.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/status.h"
#include "config/review.h"
#include "scheduler/inspect/explain_holds.h"
#include "scheduler/planning/planner.h"
#include "scheduler/scheduler.h"

namespace fairshare {
namespace {

constexpr size_t kMostPlannedChanges = 1000;
constexpr int kMostPlannedItems = 10'000;
constexpr int kMostPlannedInstants = 10'000;
// A rationed review comes a little after its trigger.
constexpr absl::Duration kReviewLag = absl::Minutes(1);

// How long preemption may take to play out. A victim of one round may be a claimant in the next.
absl::Duration HorizonOf(const Config& config) {
  absl::Duration trigger = -absl::InfiniteDuration();
  absl::Duration victim;
  const auto include = [&](const QueueSettings& settings) {
    const ContentionRules& rules = settings.contention;
    for (const absl::Duration after : {rules.min_after, rules.share_after, rules.priority_after}) {
      if (after != absl::InfiniteDuration()) trigger = std::max(trigger, after);
    }
    victim = std::max(victim, rules.min_runtime + rules.grace);
  };
  for (std::vector<const QueueSpec*> left = {&config.root}; !left.empty();) {
    const QueueSpec& queue = *left.back();
    left.pop_back();
    include(queue.settings);
    std::ranges::for_each(queue.settings.child_template, include);
    for (const QueueSpec& child : queue.children) left.push_back(&child);
  }
  return std::max(absl::ZeroDuration(), 2 * (trigger + victim) + kReviewLag);
}

struct Effect {
  int64_t allocations = 0;
  Quantities amounts;
  v1::AppPlan first;
};
using Effects = std::map<AppId, Effect>;

struct Consequences {
  Effects starts;
  Effects preemptions;
};

// A core whose nodes obey at once, and whose apps never let their leases run out.
class DryRun {
 public:
  explicit DryRun(const ClusterCopy& cluster) : cluster_(cluster), scheduler_(cluster.config) {}

  absl::Status Load() {
    scheduler_.AdvanceTo(cluster_.now);
    RETURN_IF_ERROR(scheduler_.Restore(cluster_.facts));
    std::vector<Registration> nodes;
    for (const auto& [id, node] : view().nodes.by_id()) {
      if (!node->facts.lost) nodes.push_back({.node = node->facts.spec});
    }
    RETURN_IF_ERROR(scheduler_.Register(std::move(nodes)));
    // A heartbeat out of turn leaves a node with its work, and gives it no more.
    for (const NodeId id : cluster_.unreachable) {
      if (Node* const node = view().nodes.Find(id))
        RETURN_IF_ERROR(scheduler_.Beat(*node, {.sequence = 2}));
    }
    start_ = view().now;
    last_grant_ = view().allocations.last_id();
    scheduler_.ClearChanges();
    scheduler_.RenewShares();
    return absl::OkStatus();
  }

  absl::Status Reload(const Config& next) {
    RETURN_IF_ERROR(scheduler_.Reload(next));
    scheduler_.RenewShares();
    return absl::OkStatus();
  }

  absl::StatusOr<Consequences> Run(absl::Duration horizon) {
    absl::Time next = start_;
    for (int i = 0; next <= start_ + horizon; ++i) {
      // Two runs that stopped at different times would differ by more than the reload.
      if (i == kMostPlannedInstants) {
        return Exhausted("a plan of this file must look ", DurationText(horizon),
                         " ahead, but reached the limit of ", kMostPlannedInstants, " steps after ",
                         DurationText(next - start_),
                         "; plan with shorter preemption delays, or when less work is ending");
      }
      scheduler_.ResumeAt(next);
      RETURN_IF_ERROR(Settle());
      next = view().planner.next_upheaval();
    }
    return std::move(consequences_);
  }

  const CoreView& view() const { return scheduler_.view(); }

 private:
  absl::Status Settle() {
    for (bool settled = false; !settled; scheduler_.ClearChanges()) {
      settled = scheduler_.Schedule();
      const std::vector<Node*> told = scheduler_.changes().nodes_with_orders;
      for (Node* const node : told) {
        TakeOrders(view().allocations, *node, orders_);
        std::vector<Exit> exits;
        exits.reserve(orders_.stop.size());
        for (const AllocationId id : orders_.stop) exits.push_back({.allocation = id});
        RETURN_IF_ERROR(scheduler_.Beat(*node, {.exits = exits}));
        settled = settled && exits.empty();
      }
      for (const AllocationFacts& facts : scheduler_.changes().allocations) {
        if (facts.id > last_grant_) Note(facts, consequences_.starts);
        last_grant_ = std::max(last_grant_, facts.id);
        if (facts.state == AllocationState::kEnded && facts.reason == EndReason::kPreempted)
          Note(facts, consequences_.preemptions);
      }
    }
    return absl::OkStatus();
  }

  void Note(const AllocationFacts& facts, Effects& effects) const {
    const App& app = *view().apps.Find(facts.app);
    Effect& effect = effects[facts.app];
    effect.amounts +=
        view().kinds.ToQuantities(app.requests[facts.request]->spec.resources).value();
    if (++effect.allocations > 1) return;
    effect.first.set_app_id(Number(facts.app));
    effect.first.set_app(app.facts.settings.name);
    effect.first.set_queue(app.facts.queue);
    effect.first.set_user(app.facts.settings.user);
    effect.first.set_after_seconds(absl::ToDoubleSeconds(view().now - start_));
    if (facts.notice.get() != nullptr) effect.first.set_reason(NoticeText(*facts.notice.get()));
  }

  const ClusterCopy& cluster_;
  Scheduler scheduler_;
  absl::Time start_;
  AllocationId last_grant_{};
  Orders orders_;
  Consequences consequences_;
};

struct QueueStanding {
  std::string path;
  Quantities usage;
  Quantities fair_share;
  Quantities steady_share;
  bool drains = false;
};

std::vector<QueueStanding> StandingsOf(const CoreView& view) {
  std::vector<QueueStanding> standings;
  for (const std::unique_ptr<Queue>& queue : view.tree.queues()) {
    standings.push_back({queue->path, queue->totals.usage(), queue->fair_share,
                         view.shares.steady().Of(*queue), queue->origin == QueueOrigin::kDraining});
  }
  return standings;
}

// Returns null, and marks the plan, if the list is full.
template <typename Item>
Item* AddWithinBound(google::protobuf::RepeatedPtrField<Item>& list, v1::PlanConfigResponse& plan) {
  if (list.size() < kMostPlannedItems) return list.Add();
  plan.set_truncated(true);
  return nullptr;
}

void ListQueueChanges(const std::vector<QueueStanding>& before, const CoreView& after,
                      v1::PlanConfigResponse& plan) {
  const auto list = [&](const QueueStanding& old, const QueueStanding& next) {
    const bool stays = !old.path.empty() && !next.path.empty();
    if (stays && old.fair_share == next.fair_share && old.steady_share == next.steady_share &&
        old.drains == next.drains)
      return;
    v1::QueuePlan* const out = AddWithinBound(*plan.mutable_queues(), plan);
    if (out == nullptr) return;
    out->set_path(next.path.empty() ? old.path : next.path);
    out->set_added(old.path.empty());
    out->set_removed(next.path.empty());
    out->set_drains(next.drains);
    CopyMap(after.kinds.ToNamed(next.usage), *out->mutable_usage());
    CopyMap(after.kinds.ToNamed(old.fair_share), *out->mutable_fair_share_before());
    CopyMap(after.kinds.ToNamed(next.fair_share), *out->mutable_fair_share_after());
    CopyMap(after.kinds.ToNamed(old.steady_share), *out->mutable_steady_share_before());
    CopyMap(after.kinds.ToNamed(next.steady_share), *out->mutable_steady_share_after());
  };
  absl::flat_hash_map<std::string, QueueStanding> old;
  for (const QueueStanding& queue : before) old[absl::AsciiStrToLower(queue.path)] = queue;
  for (const QueueStanding& queue : StandingsOf(after))
    list(old[absl::AsciiStrToLower(queue.path)], queue);
  for (const QueueStanding& queue : before) {
    if (after.tree.Find(queue.path) == nullptr) list(queue, {});
  }
}

// Returns how many allocations that is.
int64_t ListBeyond(const Effects& effects, Effects anyway, const KindTable& kinds,
                   google::protobuf::RepeatedPtrField<v1::AppPlan>& list,
                   v1::PlanConfigResponse& plan) {
  int64_t all = 0;
  for (const auto& [app, effect] : effects) {
    const int64_t more = effect.allocations - anyway[app].allocations;
    if (more <= 0) continue;
    all += more;
    v1::AppPlan* const out = AddWithinBound(list, plan);
    if (out == nullptr) continue;
    *out = effect.first;
    out->set_allocations(more);
    for (const auto& [kind, amount] : kinds.ToNamed(effect.amounts - anyway[app].amounts)) {
      if (amount > 0) (*out->mutable_resources())[kind] = amount;
    }
  }
  return all;
}

}  // namespace

absl::Status PlanReload(const ClusterCopy& cluster, const Config& next,
                        v1::PlanConfigResponse& plan) {
  const absl::Duration horizon = HorizonOf(next);
  plan.set_horizon_seconds(absl::ToDoubleSeconds(horizon));
  const std::vector<std::string> differences = Differences(cluster.config, next);
  for (const std::string& line : absl::MakeSpan(differences).subspan(0, kMostPlannedChanges))
    plan.add_differences(line);
  plan.set_truncated(differences.size() > kMostPlannedChanges);

  // One at a time, as each takes as much memory as the daemon's own.
  std::optional<DryRun> run(cluster);
  RETURN_IF_ERROR(run->Load());
  const std::vector<QueueStanding> before = StandingsOf(run->view());
  ASSIGN_OR_RETURN(Consequences anyway, run->Run(horizon));

  run.emplace(cluster);
  RETURN_IF_ERROR(run->Load());
  RETURN_IF_ERROR(run->Reload(next));
  ListQueueChanges(before, run->view(), plan);
  ASSIGN_OR_RETURN(const Consequences caused, run->Run(horizon));
  const KindTable& kinds = run->view().kinds;
  plan.set_started(
      ListBeyond(caused.starts, std::move(anyway.starts), kinds, *plan.mutable_starts(), plan));
  plan.set_preempted(ListBeyond(caused.preemptions, std::move(anyway.preemptions), kinds,
                                *plan.mutable_preemptions(), plan));
  return absl::OkStatus();
}

}  // namespace fairshare
