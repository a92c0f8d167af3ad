#include "slurm/node_fields.h"

#include <array>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/ranges.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

using Text = std::string;
using absl::StrCat;

struct NodeCondition {
  const char* brief;
  const char* whole;
  const char* in_scontrol;
};

constexpr auto kConditions =
    std::to_array<NodeCondition>({{"down*", "down*", "DOWN+NOT_RESPONDING"},
                                  {"drng", "draining", "MIXED+DRAIN"},
                                  {"drain", "drained", "IDLE+DRAIN"},
                                  {"mix", "mixed", "MIXED"},
                                  {"alloc", "allocated", "ALLOCATED"},
                                  {"idle", "idle", "IDLE"}});

const NodeCondition& ConditionOf(const NodeGroup& group) {
  return kConditions.at(RankOfState(group.first()));
}

int64_t Has(const v1::Node& node, const char* kind, double unit = 1) {
  return static_cast<int64_t>(AmountOf(node.capacity(), kind) / unit);
}
int64_t Uses(const v1::Node& node, const char* kind, double unit = 1) {
  return std::llround(std::ceil(AmountOf(node.usage(), kind) / unit));
}

Text TresText(const google::protobuf::Map<std::string, double>& amounts) {
  const double gpus = AmountOf(amounts, "gpu");
  return StrCat("cpu=", AmountOf(amounts, "cpu"), ",mem=", SizeText(AmountOf(amounts, "memory")),
                gpus > 0 ? StrCat(",gres/gpu=", gpus) : "");
}

// Allocated, idle, other and total.
std::array<int64_t, 4> Tally(const NodeGroup& group, bool of_cpus) {
  std::array<int64_t, 4> counts{};
  for (const v1::Node* const node : group.nodes) {
    const int64_t all = of_cpus ? Has(*node, "cpu") : 1;
    const int64_t used = std::min(all, of_cpus ? Uses(*node, "cpu") : node->running());
    counts[0] += used;
    counts[node->state() == v1::NODE_STATE_READY ? 1 : 2] += all - used;
    counts[3] += all;
  }
  return counts;
}

Text NodeNames(const NodeGroup& group) {
  Words names;
  for (const v1::Node* const node : group.nodes) names.push_back(node->name());
  return CompressNames(names);
}

Text OrElse(const Text& text, const char* otherwise) { return text.empty() ? otherwise : text; }
Text Features(const NodeGroup& group) {
  return OrElse(absl::StrJoin(FeaturesOf(group.first()), ","), "(null)");
}
Text CpusOfOne(const NodeGroup& group) { return StrCat(Has(group.first(), "cpu")); }

}  // namespace

size_t RankOfState(const v1::Node& node) {
  if (node.state() == v1::NODE_STATE_LOST || node.state() == v1::NODE_STATE_UNREACHABLE) return 0;
  if (node.state() == v1::NODE_STATE_DRAINING) return 1;
  if (node.state() == v1::NODE_STATE_DRAINED) return 2;
  if (node.running() == 0) return kConditions.size() - 1;
  return Uses(node, "cpu") < Has(node, "cpu") ? 3 : 4;
}

bool IsInState(const v1::Node& node, const std::string& state) {
  const NodeCondition& own = kConditions.at(RankOfState(node));
  return absl::StartsWithIgnoreCase(own.whole, state) || absl::EqualsIgnoreCase(own.brief, state) ||
         absl::EqualsIgnoreCase(state, "all") ||
         (absl::StartsWithIgnoreCase(state, "alloc") && node.running() > 0);
}

bool AddsUp(const Field<NodeGroup>& field) { return absl::StrContains("NDCFA", field.name.letter); }

absl::StatusOr<std::vector<NodeGroup>> PartitionGroups(Client& client, const Cluster& cluster) {
  ASSIGN_OR_RETURN(const auto caller, client.Call<v1::GetCallerResponse>(v1::GetCallerRequest()));
  std::optional<double> limit;
  for (const v1::UsableQueue& queue : caller.queues()) {
    if (queue.path() == caller.default_queue() && queue.has_max_time_limit_seconds())
      limit = queue.max_time_limit_seconds();
  }
  std::vector<NodeGroup> groups;
  for (const std::string& name : cluster.Partitions())
    groups.push_back({name, name == cluster.default_partition, cluster.NodesOf(name), limit});
  return groups;
}

const Fields<NodeGroup>& NodeFields() {
  static const Fields<NodeGroup> kFields = {
      {{'P', "Partition", "PARTITION"},
       [](const NodeGroup& group) -> Text {
         return group.partition + (group.is_default ? "*" : "");
       }},
      {{'R', "PartitionName", "PARTITION"},
       [](const NodeGroup& group) -> Text { return group.partition; }},
      {{'a', "Available", "AVAIL"}, [](const NodeGroup& /*any*/) -> Text { return "up"; }},
      {{'l', "Time", "TIMELIMIT"},
       [](const NodeGroup& group) -> Text {
         return group.time_limit ? SpanText(group.time_limit, false) : "infinite";
       }},
      {{'L', "DefaultTime", "DEFAULTTIME"}, [](const NodeGroup& /*any*/) -> Text { return "n/a"; }},
      {{'D', "Nodes", "NODES"},
       [](const NodeGroup& group) -> Text { return StrCat(group.nodes.size()); }},
      {{'N', "NodeList", "NODELIST"}, NodeNames},
      {{'n', "NodeHost", "HOSTNAMES"},
       [](const NodeGroup& group) -> Text { return group.first().name(); }},
      {{'o', "NodeAddr", "NODE_ADDR"},
       [](const NodeGroup& group) -> Text {
         return OrElse(group.first().address(), group.first().name().c_str());
       }},
      {{'t', "StateCompact", "STATE"},
       [](const NodeGroup& group) -> Text {
         return group.nodes.empty() ? "n/a" : ConditionOf(group).brief;
       }},
      {{'T', "StateLong", "STATE"},
       [](const NodeGroup& group) -> Text {
         return group.nodes.empty() ? "n/a" : ConditionOf(group).whole;
       }},
      {{'E', "Reason", "REASON"},
       [](const NodeGroup& group) -> Text {
         return OrElse(group.first().drain_reason() + group.first().fault(),
                       RankOfState(group.first()) == 0 ? "Not responding" : "none");
       }},
      {{'c', "CPUs", "CPUS"}, CpusOfOne},
      {{'X', "Sockets", "SOCKETS"}, CpusOfOne},
      {{'Y', "Cores", "CORES"}, [](const NodeGroup& /*any*/) -> Text { return "1"; }},
      {{'Z', "Threads", "THREADS"}, [](const NodeGroup& /*any*/) -> Text { return "1"; }},
      {{'z', "SocketCoreThread", "S:C:T"},
       [](const NodeGroup& group) -> Text { return CpusOfOne(group) + ":1:1"; }},
      {{'m', "Memory", "MEMORY"},
       [](const NodeGroup& group) -> Text {
         return StrCat(Has(group.first(), "memory", kMebibyte));
       }},
      {{'e', "FreeMem", "FREE_MEM"},
       [](const NodeGroup& group) -> Text {
         return StrCat(Has(group.first(), "memory", kMebibyte) -
                       Uses(group.first(), "memory", kMebibyte));
       }},
      {{'d', "Disk", "TMP_DISK"},
       [](const NodeGroup& group) -> Text {
         return StrCat(Has(group.first(), "disk", kMebibyte));
       }},
      {{'G', "Gres", "GRES"},
       [](const NodeGroup& group) -> Text {
         return OrElse(GresText(group.first().capacity()), "(null)");
       }},
      {{'f', "Features", "AVAIL_FEATURES"}, Features},
      {{'b', "features_act", "ACTIVE_FEATURES"}, Features},
      {{'C', "CPUsState", "CPUS(A/I/O/T)"},
       [](const NodeGroup& group) -> Text { return absl::StrJoin(Tally(group, true), "/"); }},
      {{'F', "NodeAIOT", "NODES(A/I/O/T)"},
       [](const NodeGroup& group) -> Text { return absl::StrJoin(Tally(group, false), "/"); }},
      {{'A', "NodeAI", "NODES(A/I)"},
       [](const NodeGroup& group) -> Text {
         return StrCat(Tally(group, false)[0], "/", Tally(group, false)[1]);
       }},
      {{'O', "CPUsLoad", "CPU_LOAD"}, [](const NodeGroup& /*any*/) -> Text { return "N/A"; }},
      {{'w', "Weight", "WEIGHT"}, [](const NodeGroup& /*any*/) -> Text { return "1"; }},
      {{'s', "Size", "JOB_SIZE"}, [](const NodeGroup& /*any*/) -> Text { return "1-infinite"; }},
      {{'r', "Root", "ROOT"}, [](const NodeGroup& /*any*/) -> Text { return "no"; }},
      {{'h', "OverSubscribe", "OVERSUBS"}, [](const NodeGroup& /*any*/) -> Text { return "NO"; }},
      {{'g', "Groups", "GROUPS"}, [](const NodeGroup& /*any*/) -> Text { return "all"; }},
      {{'u', "User", "USER"}, [](const NodeGroup& /*any*/) -> Text { return "Unknown"; }},
      {{'H', "TimeStamp", "TIMESTAMP"}, [](const NodeGroup& /*any*/) -> Text { return "Unknown"; }},
      {{'V', "Cluster", "CLUSTER"}, [](const NodeGroup& /*any*/) -> Text { return kClusterName; }},
      {{0, "GresUsed", "GRES_USED"},
       [](const NodeGroup& group) -> Text {
         return OrElse(GresText(group.first().usage()), "gpu:0");
       }},
      {{0, "CfgTRES", "CFG_TRES"},
       [](const NodeGroup& group) -> Text { return TresText(group.first().capacity()); }},
      {{0, "AllocTRES", "ALLOC_TRES"},
       [](const NodeGroup& group) -> Text {
         return group.first().running() > 0 ? TresText(group.first().usage()) : "";
       }},
      {{0, "AllocMem", "ALLOCMEM"},
       [](const NodeGroup& group) -> Text {
         return StrCat(Uses(group.first(), "memory", kMebibyte));
       }},
      {{0, "AllocCPUs", "ALLOC_CPUS"},
       [](const NodeGroup& group) -> Text { return StrCat(Tally(group, true)[0]); }},
      {{0, "TotalCPUs", "TOTAL_CPUS"},
       [](const NodeGroup& group) -> Text { return StrCat(Tally(group, true)[3]); }},
      {{0, "StateComplete", "STATECOMPLETE"},
       [](const NodeGroup& group) -> Text { return ConditionOf(group).in_scontrol; }},
      {{0, "Partitions", "PARTITIONS"},
       [](const NodeGroup& group) -> Text {
         return absl::StrJoin(PartitionsOf(group.first()), ",");
       }},
      {{0, "IsDefault", "DEFAULT"},
       [](const NodeGroup& group) -> Text { return group.is_default ? "YES" : "NO"; }},
      {{0, "MaxTime", "MAX_TIME"},
       [](const NodeGroup& group) -> Text { return SpanText(group.time_limit, true); }},
  };
  return kFields;
}

}  // namespace fairshare::slurm
