#include "sim/trace/replay.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "base/limits.h"
#include "base/queue_path.h"
#include "base/status.h"
#include "base/text.h"
#include "config/queue_file.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/node_checks.h"
#include "scheduler/inspect/core_view.h"

namespace fairshare {
namespace {

class ReplayMaker {
 public:
  absl::StatusOr<Replay> Make(const Trace& trace, const ReplayCluster& cluster, Config config) && {
    scenario_.config = std::move(config);
    scenario_.kinds = KindsOf(scenario_.config);
    RETURN_IF_ERROR(Within("--node-resources", AddNodes(cluster)));
    ListLeaves(scenario_.config.root, "root");
    replay_.left_out = trace.left_out;
    scenario_.apps.reserve(trace.jobs.size());
    for (const Job& job : trace.jobs) {
      if (const absl::Status status = Add(job); !status.ok())
        replay_.left_out.Add(std::string(status.message()), job.line);
    }
    absl::Duration first = absl::InfiniteDuration();
    for (const ScenarioApps& app : scenario_.apps) first = std::min(first, app.submit);
    for (ScenarioApps& app : scenario_.apps) app.submit -= first;
    return std::move(replay_);
  }

 private:
  absl::Status AddNodes(const ReplayCluster& cluster) {
    ASSIGN_OR_RETURN(const NamedAmounts capacity, scenario_.kinds.ParseList(cluster.resources));
    ASSIGN_OR_RETURN(const NodeSpec node,
                     CheckedNode({.name = "node", .capacity = capacity}, scenario_.kinds));
    ASSIGN_OR_RETURN(node_, scenario_.kinds.ToQuantities(capacity));
    if (node_[kCpu] == 0) return Invalid("the nodes need some cpu, as every job asks for it");
    nodes_ = cluster.nodes;
    scenario_.nodes.push_back({.copies = {"node", nodes_}, .spec = node});
    return absl::OkStatus();
  }

  void ListLeaves(const QueueSpec& queue, const std::string& path) {
    for (const QueueSpec& child : queue.children)
      ListLeaves(child, absl::StrCat(path, ".", child.settings.name));
    if (!queue.is_leaf()) return;
    const auto [leaf, is_new] = leaves_.try_emplace(QueueKey(queue.settings.name), path);
    if (!is_new) leaf->second.clear();
  }

  // A log names no queue of ours, so a job asks for the one leaf that has a name of its own.
  std::string RequestedQueue(const Job& job) const {
    const auto partition = job.labels.find("partition");
    for (const std::string& name : {job.account, job.group, job.user,
                                    partition == job.labels.end() ? "" : partition->second}) {
      const auto leaf = leaves_.find(QueueKey(name));
      if (leaf != leaves_.end() && !leaf->second.empty()) return leaf->second;
    }
    return "";
  }

  absl::StatusOr<NamedAmounts> MemberOf(const Job& job) const {
    Quantities member;
    int64_t per_node = limits::kGangSize;
    for (const auto& [kind, amount] :
         {std::pair(kCpu, job.cpus), {kMemory, job.memory_bytes}, {kGpu, job.gpus}}) {
      if (amount == 0 || node_[kind] == 0) continue;
      const double units =
          std::max(1.0, std::floor(amount * LaneUnitsPerAmount(scenario_.kinds.unit(kind))));
      if (units > static_cast<double>(node_[kind]))
        return Invalid("more ", scenario_.kinds.name(kind), " on one node than a node has");
      member[kind] = static_cast<int64_t>(units);
      per_node = std::min(per_node, node_[kind] / member[kind]);
    }
    if (job.members > per_node * nodes_) return Invalid("larger than the cluster");
    if (job.members > limits::kGangSize)
      return Invalid("larger than the limit of ", limits::kGangSize, " on a gang");
    return scenario_.kinds.ToNamed(member);
  }

  std::optional<absl::Duration> LimitOf(const Job& job) {
    if (job.limit == absl::InfiniteDuration()) return std::nullopt;
    if (job.limit >= job.run) return job.limit;
    replay_.adjusted.Add(job.limit ? "ran beyond the time limit, which is raised to the run time"
                                   : "had no known time limit, so the run time stands for it",
                         job.line);
    return job.run;
  }

  absl::Status Add(const Job& job) {
    ASSIGN_OR_RETURN(NamedAmounts resources, MemberOf(job));
    AppSettings settings{
        .name = job.name, .user = job.user.empty() ? "anonymous" : job.user, .labels = job.labels};
    if (!job.account.empty()) settings.groups.push_back(job.account);
    if (!job.group.empty() && job.group != job.account) settings.groups.push_back(job.group);
    if (!CheckAppSettings(settings).ok()) return Invalid("a name is empty, too long or not text");
    for (const auto& [kind, amount] : {std::pair(kMemory, job.memory_bytes), {kGpu, job.gpus}}) {
      if (amount > 0 && node_[kind] == 0) {
        replay_.adjusted.Add(absl::StrCat("asked for ", scenario_.kinds.name(kind),
                                          ", which is not counted as the nodes have none"),
                             job.line);
      }
    }
    ScenarioApps& app = scenario_.apps.emplace_back(
        ScenarioApps{.copies = {.name = job.name},
                     .submit = job.submit,
                     .spec = {.settings = std::move(settings), .queue = RequestedQueue(job)},
                     .durations = {Range<absl::Duration>{job.run, job.run}}});
    app.spec.requests.push_back({.name = DefaultRequestName(0),
                                 .number = job.members,
                                 .resources = std::move(resources),
                                 .time_limit = LimitOf(job),
                                 .placement = {.gang = true}});
    return absl::OkStatus();
  }

  Replay replay_;
  Scenario& scenario_ = replay_.scenario;
  int64_t nodes_ = 0;
  Quantities node_;
  absl::flat_hash_map<std::string, std::string> leaves_;  // By lowercase name; "" if several.
};

}  // namespace

Config FirstComeConfig() {
  Config config = DefaultConfig();
  config.root.children.front().settings.policy = Policy::kFifo;
  return config;
}

absl::StatusOr<Replay> MakeReplay(const Trace& trace, const ReplayCluster& cluster, Config config) {
  return ReplayMaker().Make(trace, cluster, std::move(config));
}

}  // namespace fairshare
