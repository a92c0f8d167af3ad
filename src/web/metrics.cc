#include "web/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <functional>
#include <sstream>

#include "api/enum_names.h"
#include "api/specs.h"
#include "web/node_census.h"
#include "web/views.h"

namespace fairshare {
namespace {

// Writes one family at a time, so that a large tree's series are never all in memory as objects.
class MetricsText {
 public:
  void Begin(std::string name, std::string help) {
    Flush();
    const bool counts = name.ends_with("_total");
    family_ = {{std::move(name), std::move(help),
                counts ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge}};
  }
  void Add(double value, std::vector<prometheus::ClientMetric::Label> labels = {}) {
    family_.front().metric.push_back({std::move(labels), {value}, {value}});
  }
  void Single(std::string name, std::string help, int64_t value) {
    Begin(std::move(name), std::move(help));
    Add(static_cast<double>(value));
  }
  std::string Finish() {
    Flush();
    return std::move(out_).str();
  }

 private:
  void Flush() { prometheus::TextSerializer().Serialize(out_, std::exchange(family_, {})); }

  std::ostringstream out_;
  std::vector<prometheus::MetricFamily> family_;
};

// The oldest created queues have the places, so a queue keeps its series for as long as it lives.
std::vector<const CountedQueue*> MeteredQueues(const QueueCensus& census) {
  std::vector<const CountedQueue*> metered = census.TopDown();
  std::erase_if(metered, std::mem_fn(&CountedQueue::created));
  metered.resize(std::min(metered.size(), limits::kMeteredFileQueues));
  const size_t most = metered.size() + limits::kMeteredCreatedQueues;
  for (const CountedQueue& queue : census.queues) {
    if (queue.created && metered.size() < most && census.Find(queue.path) == &queue)
      metered.push_back(&queue);
  }
  return metered;
}

void AddQueueMetrics(const std::deque<ShownQueue>& queues, const std::vector<std::string>& kinds,
                     MetricsText& text) {
  using Amounts = const ProtoAmounts& (v1::Queue::*)() const;
  const auto by_kind = [&](const char* name, const char* help, Amounts amounts, bool with_zeros) {
    text.Begin(name, absl::StrCat(help, ", in cores, bytes or a count."));
    for (const ShownQueue& shown : queues) {
      const ProtoAmounts& all = (shown.queue.*amounts)();
      for (const std::string& kind : kinds) {
        if (with_zeros || all.contains(kind))
          text.Add(AmountOf(all, kind), {{"queue", shown.queue.path()}, {"resource", kind}});
      }
    }
  };
  by_kind("fairshare_queue_usage", "What the queue holds", &v1::Queue::usage, true);
  by_kind("fairshare_queue_demand", "What it holds or waits for", &v1::Queue::demand, true);
  by_kind("fairshare_queue_fair_share", "What it is due now", &v1::Queue::fair_share, true);
  by_kind("fairshare_queue_steady_share", "What it would be due if all wanted everything",
          &v1::Queue::steady_share, true);
  by_kind("fairshare_queue_min", "Its min, if it has one", &v1::Queue::min, false);
  by_kind("fairshare_queue_max", "Its max, if it has one", &v1::Queue::max, false);

  const auto plain = [&](const char* name, const char* help, auto value) {
    text.Begin(name, help);
    for (const ShownQueue& shown : queues)
      text.Add(static_cast<double>(value(shown)), {{"queue", shown.queue.path()}});
  };
  plain("fairshare_queue_leaf", "1 if the queue holds apps, 0 if it holds queues.",
        [](const ShownQueue& shown) { return shown.queue.leaf(); });
  plain("fairshare_queue_running_allocations", "Allocations that it holds.",
        [](const ShownQueue& shown) { return shown.queue.running(); });
  plain("fairshare_queue_pending_allocations", "Allocations that it waits for.",
        [](const ShownQueue& shown) { return shown.queue.pending(); });
  plain("fairshare_queue_preemptions_total", "Allocations that it has lost to preemption.",
        [](const ShownQueue& shown) { return shown.queue.preempted(); });
  plain("fairshare_queue_below_share_seconds_total",
        "Time for which it had work waiting and under 95% of its fair share.",
        [](const ShownQueue& shown) { return shown.counted->seconds_under; });
}

}  // namespace

std::string DaemonMetrics(const Meters& meters, bool ready) {
  MetricsText text;
  text.Single("fairshare_ready", "1 if the daemon schedules, 0 if it refuses calls.",
              ready ? 1 : 0);
  return text.Finish() + prometheus::TextSerializer().Serialize(meters.Collect());
}

absl::StatusOr<std::string> CoreMetrics(Reading& reading, CensusTaker& census_taker) {
  ASSIGN_OR_RETURN(const auto cluster,
                   AskCore<v1::GetClusterResponse>(reading, v1::GetClusterRequest()));
  ASSIGN_OR_RETURN(const auto census, census_taker.Latest());
  const std::vector<const CountedQueue*> metered = MeteredQueues(*census);
  ASSIGN_OR_RETURN(const std::deque<ShownQueue> queues, ShowQueues(reading, metered));
  NodeCensus nodes;
  RETURN_IF_ERROR(CountNodes(reading, {}, nodes));
  std::vector<std::string> kinds;
  for (const v1::ResourceKind& kind : cluster.kinds()) {
    if (kinds.empty() || cluster.capacity().contains(kind.name()) ||
        queues.front().queue.demand().contains(kind.name()))
      kinds.push_back(kind.name());
  }

  MetricsText text;
  text.Begin("fairshare_cluster_capacity", "Of the nodes in service, in cores, bytes or a count.");
  for (const std::string& kind : kinds)
    text.Add(AmountOf(cluster.capacity(), kind), {{"resource", kind}});
  text.Begin("fairshare_cluster_usage", "What apps hold, in cores, bytes or a count.");
  for (const std::string& kind : kinds)
    text.Add(AmountOf(cluster.usage(), kind), {{"resource", kind}});
  text.Begin("fairshare_nodes", "Nodes, by state.");
  for (int state = 1; state <= v1::NodeState_MAX; ++state) {
    text.Add(static_cast<double>(nodes.by_state[state]),
             {{"state", ShortName(*v1::NodeState_descriptor(), state, "_")}});
  }
  text.Single("fairshare_holding_nodes", "Nodes that hold room for waiting work.", nodes.holding);
  text.Single("fairshare_live_apps", "Apps that have not ended.", cluster.live_apps());
  text.Single("fairshare_queues", "Queues in the tree.", std::ssize(census->queues));
  text.Single("fairshare_omitted_queues", "Queues that count only in their parents' series.",
              std::ssize(census->queues) - std::ssize(metered));
  AddQueueMetrics(queues, kinds, text);
  return text.Finish();
}

}  // namespace fairshare
