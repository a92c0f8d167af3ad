#include "fuzz/cluster.h"

#include "config/queue_file.h"
#include "fuzz/promises.h"
#include "scheduler/holds/notices.h"
#include "store/loader.h"
#include "store/portrait.h"

namespace fairshare::fuzz {
namespace {

constexpr std::array kQueueFiles = {
    R"(
preemption: {min_after: 0s, share_after: 2s, priority_after: 1s, grace: 3s}
queues:
  - {name: default}
  - {name: a, min: {cpu: 2}, weight: 2}
  - {name: b, policy: fifo, max: {cpu: 75%}}
  - {name: p, queues: [{name: x, preemptible: false}, {name: y, weight: 0}]}
)",
    R"(
resources: {licence: count, scratch: bytes}
history: {half_life: 5s}
hold_limit: 8s
routing:
  - {to: "{requested}", create: true, or_next: true}
  - {to: "root.p.{user}", create: true, if: {groups: [lab]}}
  - {to: root.default}
limits: [{user: "*", max: {cpu: 6}, max_apps: 3}, {group: lab, max: {gpu: 1, disk: 4B}}]
queues:
  - {name: default, default_time_limit: 4s, max_time_limit: 1m, max_priority: 5}
  - {name: a, max_apps: 1, max_per_app: {cpu: 50%}, max_driver_share: 0.5}
  - {name: p, policy: fair, child_template: {max: {cpu: 3}, max_allocation: {memory: 1Gi}}}
)",
    R"(
preemption: {min_after: 1s, share_after: 0s, threshold: 0.5, grace: 0s, min_runtime: 2s}
hold_after: 2s
queues:
  - {name: A, queues: [{name: x, min: {cpu: 50%, gpu: 1}}, {name: y, submit: {users: [ana]}}]}
  - {name: b, limits: [{user: ana, max: {cpu: 2}}], max: {disk: 6B}}
  - {name: p, min: {memory: 4B}, default_resources: {cpu: 1, memory: 2B}}
)",
    "policy: fifo"};

std::unique_ptr<Scheduler> NewCore(const Config& config, absl::Time now) {
  auto core = std::make_unique<Scheduler>(
      config, SchedulerOptions{.timeouts = {.node_unreachable = absl::Seconds(100),
                                            .node_lost = absl::Minutes(5)},
                               .retention = {.apps = 2, .allocations = 6, .nodes = 1}});
  core->AdvanceTo(now);
  return core;
}

bool HasVictim(const App& app) {
  for (const Allocation* at = app.oldest; at != nullptr; at = at->newer) {
    if (HasNotice(*at, EndReason::kPreempted)) return true;
  }
  return false;
}

absl::Status CheckSameFacts(const CoreView& before, const CoreView& after) {
  RETURN_IF_ERROR(Promise(before.apps.by_id().size() == after.apps.by_id().size() &&
                              before.nodes.by_id().size() == after.nodes.by_id().size() &&
                              before.allocations.last_id() == after.allocations.last_id(),
                          "a restart changed how many apps, nodes or allocations there are"));
  for (const auto& [id, app] : before.apps.by_id()) {
    // A restart spares them, which is an event.
    if (HasVictim(*app)) continue;
    ASSIGN_OR_RETURN(const App* const restored, after.apps.Require(id));
    const std::string was = PortraitOf(before, *app);
    const std::string is = PortraitOf(after, *restored);
    RETURN_IF_ERROR(Promise(was == is, "a restart changed\n", was, "into\n", is));
  }
  for (const auto& [id, node] : before.nodes.by_id()) {
    ASSIGN_OR_RETURN(const Node* const restored, after.nodes.Require(node->facts.spec.name));
    const auto facts_of = [](const Node& of) {
      return std::tie(of.facts.id, of.facts.spec, of.facts.lost, of.facts.removed, of.facts.drain);
    };
    RETURN_IF_ERROR(Promise(facts_of(*node) == facts_of(*restored) &&
                                node->allocations.size() == restored->allocations.size(),
                            "a restart changed node ", node->facts.spec.name));
  }
  return absl::OkStatus();
}

}  // namespace

const Config& QueueFileNumber(uint64_t number) {
  static const std::vector<Config> kConfigs = [] {
    std::vector<Config> configs(kQueueFiles.size());
    std::ranges::transform(kQueueFiles, configs.begin(),
                           [](const char* text) { return ParseQueueFile(text).value(); });
    return configs;
  }();
  return kConfigs[number % kConfigs.size()];
}

Cluster::Cluster() : core_(NewCore(*config_, absl::FromUnixSeconds(1'800'000'000))) {}

absl::Status Cluster::Store(absl::string_view records) {
  return ForEachRecord(records, [&](const RecordKey& key, std::optional<absl::string_view> value) {
    const std::tuple place(key.kind, key.id, key.ordinal, key.index);
    if (value) {
      stored_[place] = std::string(*value);
    } else {
      stored_.erase(place);
    }
    return absl::OkStatus();
  });
}

absl::Status Cluster::Record() {
  std::string records;
  recorder_.Record(view(), records);
  return Store(records);
}

absl::Status Cluster::Load() {
  ASSIGN_OR_RETURN(Stored stored, ReadStored([&](Journal::RecordVisitor visit) {
                     for (const auto& [key, value] : stored_)
                       RETURN_IF_ERROR(visit(std::make_from_tuple<RecordKey>(key), value));
                     return absl::OkStatus();
                   }));
  std::unique_ptr<Scheduler> restored = NewCore(*config_, view().now);
  RETURN_IF_ERROR(restored->Restore(std::move(stored.facts)));
  core_ = std::move(restored);
  recorder_ = {};
  return absl::OkStatus();
}

absl::Status Cluster::Restart() {
  // What has been forgotten leaves the store only with the next change.
  const NodeSpec change{
      .name = "(idle)", .capacity = {{"cpu", 0.001}}, .fault = absl::StrCat(++restarts_)};
  if (!core_->Register({{.node = change}}).ok()) return absl::OkStatus();
  RETURN_IF_ERROR(Record());
  const std::unique_ptr<Scheduler> before = std::move(core_);
  core_ = NewCore(*config_, before->view().now);
  RETURN_IF_ERROR(Within("its own records are refused", Load()));
  return CheckSameFacts(before->view(), view());
}

absl::Status Cluster::Reload(uint64_t queue_file) {
  const absl::Status status = core_->Reload(QueueFileNumber(queue_file));
  if (status.ok()) config_ = &QueueFileNumber(queue_file);
  return CheckRefusal(status);
}

absl::Status Cluster::Step() {
  RETURN_IF_ERROR(Settle(*core_, [&] {
    Orders orders;
    for (Node* const node : view().changes.nodes_with_orders)
      TakeOrders(view().allocations, *node, orders);
    return Record();
  }));
  return CheckAudit(view());
}

absl::Status Cluster::Obey(uint64_t nth) {
  const NodeTable::ById& nodes = view().nodes.by_id();
  if (nodes.empty()) return absl::OkStatus();
  Node& node = *std::next(nodes.begin(), static_cast<int>(nth % nodes.size()))->second;
  Registration report{.node = node.facts.spec, .order_cursor = node.told_through};
  for (const Allocation* const allocation : node.allocations) {
    if (allocation->leaving()) {
      report.exits.push_back({.allocation = allocation->facts.id, .code = 1, .interrupted = true});
    } else {
      report.running.push_back({.id = allocation->facts.id});
    }
  }
  for (const auto& [id, room] : node.leftovers) report.exits.push_back({.allocation = id});
  if (node.must_register) return CheckRefusal(core_->Register({report}));
  return core_->Beat(node, {.order_cursor = node.told_through, .exits = report.exits});
}

absl::Status Cluster::Finish(uint64_t nth, int32_t exit_code) {
  std::vector<Allocation*> running;
  for (const auto& [id, node] : view().nodes.by_id())
    running.insert(running.end(), node->allocations.begin(), node->allocations.end());
  if (running.empty()) return absl::OkStatus();
  const Allocation& allocation = *running[nth % running.size()];
  const Exit exit{allocation.facts.id, exit_code};
  return core_->Beat(*allocation.node, {.exits = {&exit, 1}});
}

}  // namespace fairshare::fuzz
