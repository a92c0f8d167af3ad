// The real binary with its store and tokens, driven over gRPC from this process.
#include <benchmark/benchmark.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <thread>

#include "absl/time/clock.h"
#include "bench/rack.h"
#include "fairshare/v1/query_service.pb.h"
#include "support/etcd_cluster.h"

namespace fairshare {
namespace {

// 4,000 nodes on eight streams, 500 heartbeats a message, each with one release and one grant.
// With `real`, it is commands on GPU nodes, over TLS.
void StoredGrants(benchmark::State& timer, bool on_etcd, bool real) {
  const std::unique_ptr<EtcdCluster> etcd = on_etcd ? std::make_unique<EtcdCluster>(3) : nullptr;
  LiveDaemon daemon(etcd.get());
  if (real) daemon.RestartWithTls();
  std::deque<LiveDaemon> standbys;
  while (on_etcd && standbys.size() < 2) standbys.emplace_back(etcd.get());
  daemon.SubmitBacklog(real);
  const NodeSpec like =
      real ? GpuNode() : NodeSpec{.capacity = {{"cpu", 16}, {"memory", 64 * kGi}}};
  std::vector<Rack> racks;
  for (const char* const prefix : {"a", "b", "c", "d", "e", "f", "g", "h"})
    racks.emplace_back(daemon, prefix, 500, like, "load");
  std::atomic<int64_t> grants = 0;
  for ([[maybe_unused]] const auto round : timer) {
    const absl::Time end = absl::Now() + absl::Seconds(10);
    std::vector<std::jthread> threads;
    threads.reserve(racks.size());
    for (Rack& rack : racks) {
      threads.emplace_back([&] {
        while (absl::Now() < end) grants += rack.Beat(500);
      });
    }
  }
  timer.counters["grants"] = {static_cast<double>(grants), benchmark::Counter::kIsRate};
}
BENCHMARK_CAPTURE(StoredGrants, real, false, true)
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(StoredGrants, sqlite, false, false)
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(StoredGrants, etcd, true, false)
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

// From the signal to the leader of three daemons on three members, with 100,000 running on 2,000
// nodes, until a node has a new start order. The nodes come back in racks of 100.
void Takeover(benchmark::State& timer, int signal) {
  constexpr int kRacks = 20;
  const EtcdCluster etcd(3);
  std::deque<LiveDaemon> daemons;
  while (daemons.size() < 3) daemons.emplace_back(&etcd);
  daemons[0].SubmitBacklog();
  std::deque<Rack> racks;
  int64_t running = 0;
  for (int i = 0; i < kRacks; ++i) {
    Rack& rack = racks.emplace_back(daemons[0], absl::StrCat("r", i, "-"), 100, 50, "load");
    while (rack.running() < 5000) rack.Receive();
    running += rack.running();
  }
  for ([[maybe_unused]] const auto round : timer) {
    daemons[0].Signal(signal);
    racks[0].Rejoin(daemons[0].Connect({daemons[1].address(), daemons[2].address()}));
    while (racks[0].Beat(1) == 0) {
    }
  }
  Client client = daemons[0].Connect({daemons[1].address(), daemons[2].address()});
  for (int i = 1; i < kRacks; ++i) racks[i].Rejoin(client);
  const auto apps = client.List<v1::ListAppsResponse>(v1::ListAppsRequest()).value();
  int64_t still_running = 0;
  for (const v1::App& app : apps.apps()) still_running += app.running();
  // Work that was lost would be granted again, so its node would have more than it holds.
  if (still_running != running || std::ranges::any_of(racks, [&](Rack& rack) {
        rack.Beat(100, /*with_exits=*/false);
        return rack.stops() > 0 || rack.running() != 5000;
      }))
    timer.SkipWithError("running work was lost or stopped");
  timer.counters["running"] = static_cast<double>(still_running);
}
BENCHMARK_CAPTURE(Takeover, sigkill, SIGKILL)
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(Takeover, sigterm, SIGTERM)
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

// From before the submit call until a node has the start order, beside 10,000 other grants a
// second. The store is compacted several times meanwhile, so the longest shows what that costs.
void SubmitToGrant(benchmark::State& timer) {
  const LiveDaemon daemon;
  daemon.SubmitBacklog();
  Rack load(daemon, "a", 2000, 16, "load");
  Rack spare(daemon, "b", 1, 16, "spare");
  Client client = daemon.Connect();
  std::atomic<int64_t> grants = 0;
  const std::jthread background([&](const std::stop_token& stop) {
    for (absl::Time due = absl::Now(); !stop.stop_requested(); due += absl::Milliseconds(10)) {
      absl::SleepFor(due - absl::Now());
      grants += load.Beat(100);
    }
  });
  std::vector<double> millis;
  for ([[maybe_unused]] const auto round : timer) {
    const absl::Time start = absl::Now();
    LiveDaemon::Submit(client, BenchApp("p0.q0", 1, 1), "spare");
    while (spare.Receive() == 0) {
    }
    millis.push_back(MillisSince(start));
    spare.Beat(1);
    absl::SleepFor(absl::Milliseconds(3));
  }
  ReportPercentiles(timer, millis, "ms");
  timer.counters["other_grants"] = {static_cast<double>(grants), benchmark::Counter::kIsRate};
}
BENCHMARK(SubmitToGrant)->Iterations(4000)->UseRealTime()->Unit(benchmark::kMillisecond);

// From starting the process, after `kill -9`, until it has answered a query.
void RestartWithAMillionRunning(benchmark::State& timer) {
  LiveDaemon daemon;
  daemon.SubmitBacklog();
  const auto running = [&] {
    return daemon.Connect()
        .Call<v1::ListQueuesResponse>(v1::ListQueuesRequest())
        .value()
        .queues(0)
        .running();
  };
  const Rack rack(daemon, "a", 10'000, 100, "load");
  while (running() < 1'000'000) absl::SleepFor(absl::Milliseconds(100));
  daemon.Kill();
  for ([[maybe_unused]] const auto round : timer) {
    daemon.Start();
    if (running() != 1'000'000) timer.SkipWithError("allocations were lost");
  }
}
BENCHMARK(RestartWithAMillionRunning)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

}  // namespace
}  // namespace fairshare
