#include "promises/rig.h"

#include "scheduler/inspect/audit.h"
#include "scheduler/inspect/explain.h"
#include "store/latest_records.h"
#include "store/loader.h"
#include "support/matchers.h"

namespace fairshare {

Rig::Rig(Config config, std::vector<NodeSpec> nodes, uint64_t seed)
    : config_(std::move(config)),
      nodes_(std::move(nodes)),
      dice_(seed),
      core_(std::make_unique<Scheduler>(config_)) {
  for (const NodeSpec& node : nodes_) EXPECT_TRUE(IsOk(core_->Register({{.node = node}})));
}

AppId Rig::Submit(const AppSpec& app, absl::Duration longest) {
  const AppId id = core_->Submit(app).value()->id();
  longest_[id] = longest;
  return id;
}

absl::Time Rig::FirstStartOf(AppId app) const {
  const auto found = first_starts_.find(app);
  return found == first_starts_.end() ? absl::InfiniteFuture() : found->second;
}

std::string Rig::WhyItWaits(AppId app) const {
  std::string text;
  for (const WaitReason& reason : Explain(view(), *view().apps.Find(app)->requests[0]))
    text += reason.text + "\n";
  return text;
}

void Rig::Note(const AllocationFacts& facts) {
  const auto [at, is_new] = stays_.try_emplace(facts.id);
  Stay& stay = at->second;
  if (is_new) {
    const Allocation& allocation = *view().allocations.Find(facts.id);
    stay = {facts.app, allocation.node->facts.spec.name, now(),
            now() + longest_.at(facts.app) * (dice_.Between(500, 999) / 1000.0)};
    if (allocation.request->gang) stay.end = stays_.at(allocation.request->first_member).end;
    first_starts_.try_emplace(facts.app, now());
    endings_.emplace(stay.end, facts.id);
    on_change(stay, true);
  } else if (facts.state == AllocationState::kEnded) {
    endings_.erase({std::exchange(stay.end, now()), facts.id});
    stay.preempted = IsLoss(facts.reason);
    on_change(stay, false);
  }
}

void Rig::Settle() {
  core_->ScheduleFully();
  recorder_.Record(view(), records_);
  for (const AllocationFacts& facts : core_->changes().allocations) Note(facts);
  core_->ClearChanges();
  on_rest();
}

void Rig::RunFor(absl::Duration duration) {
  const absl::Time end = now() + duration;
  for (Settle(); now() < end; Settle()) {
    core_->AdvanceTo(
        std::min({end, core_->next_timer(), endings_.empty() ? end : endings_.begin()->first}));
    for (auto at = endings_.begin(); at != endings_.end() && at->first <= now(); ++at) {
      const Exit exit{at->second};
      EXPECT_TRUE(
          IsOk(core_->Beat(*view().nodes.Find(stays_.at(at->second).node), {.exits = {&exit, 1}})));
    }
  }
  EXPECT_THAT(Audit(view()), testing::IsEmpty());
}

void Rig::Restart() {
  Settle();
  LatestRecords latest;
  ASSERT_TRUE(IsOk(
      ForEachRecord(records_, [&](const RecordKey& key, std::optional<absl::string_view> value) {
        latest.Set(key, value);
        return absl::OkStatus();
      })));
  Stored stored =
      ReadStored([&](Journal::RecordVisitor take) { return latest.VisitPresent(take); }).value();
  const absl::Time time = now();
  core_ = std::make_unique<Scheduler>(config_);
  recorder_ = {};
  core_->AdvanceTo(time);
  ASSERT_TRUE(IsOk(core_->Restore(std::move(stored.facts))));
  std::vector<Registration> back;
  back.reserve(nodes_.size());
  for (const NodeSpec& node : nodes_) {
    Registration& one =
        back.emplace_back(Registration{.node = node, .order_cursor = view().allocations.last_id()});
    for (const auto& [end, id] : endings_) {
      if (stays_.at(id).node == node.name) one.running.push_back({id});
    }
  }
  ASSERT_TRUE(IsOk(core_->Register(std::move(back))));
}

}  // namespace fairshare
