// The pauses of the loop on a very large, full cluster, where gangs wait and work is preempted all
// the time.
#include <benchmark/benchmark.h>

#include <deque>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "bench/cluster.h"
#include "bench/timing.h"
#include "config/queue_file.h"

namespace fairshare {

namespace {

constexpr int kManyNodes = 100'000;
constexpr int kWaitingGangs = 1000;

class FullCluster {
 public:
  FullCluster() : core_(Queues(), {}) {
    for (int i = 0; i < 100; ++i) Submit(TrainingApp(absl::StrCat("batch.", i % 20), i), 2);
    for (int first = 0; first < kManyNodes; first += limits::kNodesPerMessage) {
      std::vector<Registration> nodes(limits::kNodesPerMessage, {GpuNode()});
      for (int i = 0; i < limits::kNodesPerMessage; ++i)
        nodes[i].node.name = absl::StrCat("n", first + i);
      core_.Register(std::move(nodes)).IgnoreError();
    }
    while (!Step()) {
    }
    for (int i = 0; i < kWaitingGangs; ++i) {
      AppSpec gang = TrainingApp(absl::StrCat("gangs.", i % 20), i);
      gang.requests[0].number = 8;
      gang.requests[0].placement.gang = true;
      Submit(gang, 8);
    }
    for (int i = 0; i < 2000; ++i) Step();
  }

  // It needs a whole node, and a min entitles it to one.
  void SubmitUrgent() {
    AppSpec app = TrainingApp("urgent", 0);
    app.requests[0].number = 1;
    urgent_.push_back(Submit(app, 8));
  }

  // A millisecond of the daemon's loop. A victim ends half a second after its warning. Returns
  // whether all has settled.
  bool Step() {
    core_.AdvanceTo(core_.view().now + absl::Milliseconds(1));
    for (; !exits_.empty() && std::get<absl::Time>(exits_.front()) <= core_.view().now;
         exits_.pop_front())
      core_.Beat(*std::get<Node*>(exits_.front()), {.exits = {&std::get<Exit>(exits_.front()), 1}})
          .IgnoreError();
    const bool settled = core_.Schedule();
    if (!core_.view().shares.fresh()) core_.WorkOnShares();
    for (Node* const node : core_.changes().nodes_with_orders) {
      TakeOrders(core_.view().allocations, *node, orders_);
      for (const AllocationId id : orders_.warn)
        exits_.emplace_back(core_.view().now + absl::Milliseconds(500), node,
                            Exit{.allocation = id, .interrupted = true});
    }
    records_.clear();
    recorder_.Record(core_.view(), records_);
    core_.ClearChanges();
    return settled;
  }

  int64_t preempted() const { return core_.view().tree.root().preempted; }

  std::vector<double> MillisToStart() const {
    std::vector<double> waits;
    waits.reserve(urgent_.size());
    for (const App* const app : urgent_)
      waits.push_back(absl::ToDoubleMilliseconds(app->facts.started.value_or(core_.view().now) -
                                                 app->facts.submitted));
    return waits;
  }

 private:
  static Config Queues() {
    std::vector<std::string> leaves(20);
    for (int i = 0; i < 20; ++i) leaves[i] = absl::StrCat("{name: '", i, "'}");
    return ParseQueueFile(
               absl::Substitute("{preemption: {min_after: 0s}, queues: [{name: urgent, min: {gpu: "
                                "50%}}, {name: batch, queues: [$0]}, {name: gangs, queues: [$0]}]}",
                                absl::StrJoin(leaves, ",")))
        .value();
  }

  const App* Submit(AppSpec app, int gpus) {
    for (auto& [kind, amount] : app.requests[0].resources) amount *= gpus;
    return core_.Submit(std::move(app)).value();
  }

  Scheduler core_;
  std::vector<const App*> urgent_;
  std::deque<std::tuple<absl::Time, Node*, Exit>> exits_;
  Orders orders_;
  Recorder recorder_;
  std::string records_;
};

// Each urgent job takes the place of four allocations, so a thousand are preempted a second.
void Upheaval(benchmark::State& timer) {
  FullCluster cluster;
  std::vector<double> pauses;
  for ([[maybe_unused]] const auto round : timer) {
    const absl::Time start = absl::Now();
    if (pauses.size() % 4 == 0) cluster.SubmitUrgent();
    cluster.Step();
    pauses.push_back(MillisSince(start));
  }
  timer.counters["preempted_a_second"] =
      1000.0 * static_cast<double>(cluster.preempted()) / static_cast<double>(pauses.size());
  ReportPercentiles(timer, pauses, "pause_ms");
  ReportPercentiles(timer, cluster.MillisToStart(), "wait_ms");
}
BENCHMARK(Upheaval)->Iterations(20'000)->Unit(benchmark::kMillisecond);

}  // namespace

}  // namespace fairshare
