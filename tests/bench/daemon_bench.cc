// The real binary with its store and tokens, driven over gRPC from this process.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "absl/time/clock.h"
#include "api/client.h"
#include "api/specs.h"
#include "base/files.h"
#include "bench/cluster.h"
#include "fairshare/v1/query_service.pb.h"
#include "support/process.h"

namespace fairshare {
namespace {

class LiveDaemon {
 public:
  LiveDaemon() {
    std::string file = "queues:\n";
    for (int parent = 0; parent < 5; ++parent) {
      absl::StrAppend(&file, "- name: p", parent, "\n  queues:\n");
      for (int leaf = 0; leaf < 6; ++leaf) absl::StrAppend(&file, "  - name: q", leaf, "\n");
    }
    files_.Write("queues.yaml", file);
    Start();
  }

  void Start() {
    process_ = std::make_unique<Process>(
        std::vector<std::string>{BINARY, "serve", "--listen", "127.0.0.1:0", "--config",
                                 files_.PathOf("queues.yaml"), "--data-dir", files_.PathOf("data"),
                                 "--node-unreachable-after", "5m"},
        std::vector{"HOME=" + files_.PathOf("home")});
    address_ = process_->AwaitLog("listening on ");
  }

  void Kill() { process_.reset(); }

  Client Connect() const {
    std::string token = ReadFile(files_.PathOf("data/admin.token")).value();
    token.pop_back();
    return Client({.addresses = {address_}, .token = token});
  }

  // 300 apps over the 30 leaves, for the nodes labelled "load".
  void SubmitBacklog() const {
    Client client = Connect();
    for (int i = 0; i < 300; ++i)
      Submit(client, BenchApp(absl::StrCat("p", i % 5, ".q", i / 5 % 6), 1, 1'000'000), "load");
  }

  static void Submit(Client& client, AppSpec app, const std::string& use) {
    app.requests[0].selector["use"] = {use};
    v1::SubmitAppRequest request;
    ToProto(app, request);
    std::ignore = client.Call<v1::SubmitAppResponse>(request).value();
  }

 private:
  ScratchDirectory files_;
  std::unique_ptr<Process> process_;
  std::string address_;
};

// Nodes on one stream.
class Rack {
 public:
  Rack(const LiveDaemon& daemon, std::string prefix, int nodes, double cpus, const std::string& use)
      : client_(daemon.Connect()), prefix_(std::move(prefix)), nodes_(nodes) {
    v1::RegisterNodesRequest request;
    for (int i = 0; i < nodes; ++i) {
      ToProto({.name = absl::StrCat(prefix_, i),
               .capacity = {{"cpu", cpus}, {"memory", cpus * 0x1p32}},
               .labels = {{"use", use}}},
              *request.add_nodes());
    }
    std::ignore = client_.Call<v1::RegisterNodesResponse>(request).value();
    stream_ = client_.OpenHeartbeatStream();
    Beat(nodes);
  }

  // The next `count` nodes each report their oldest allocation as done. Returns the starts
  // received.
  int64_t Beat(int count) {
    v1::StreamHeartbeatsRequest& request = request_;
    request.Clear();
    for (int i = 0; i < count; ++i, next_ = (next_ + 1) % nodes_.size()) {
      Played& node = nodes_[next_];
      v1::HeartbeatRequest& heartbeat = *request.add_heartbeats();
      heartbeat.set_node(absl::StrCat(prefix_, next_));
      heartbeat.set_sequence(++node.sequence);
      heartbeat.set_order_cursor(node.cursor);
      if (node.running.empty()) continue;
      heartbeat.add_exits()->set_allocation_id(node.running.front());
      node.running.erase(node.running.begin());
    }
    stream_->Write(request);
    int64_t starts = 0;
    for (++sent_; response_.answered() < sent_;) starts += Receive();
    return starts;
  }

  int64_t Receive() {
    if (const absl::Status status = stream_->Read(response_); !status.ok())
      throw absl::BadStatusOrAccess(status);
    int64_t starts = 0;
    for (const v1::HeartbeatResponse& orders : response_.nodes()) {
      Played& node = nodes_[std::stoi(orders.node().substr(prefix_.size()))];
      node.cursor = orders.order_cursor();
      for (const v1::StartOrder& order : orders.start())
        node.running.push_back(order.allocation().id());
      starts += orders.start_size();
    }
    return starts;
  }

 private:
  struct Played {
    uint64_t sequence = 0;
    uint64_t cursor = 0;
    std::vector<uint64_t> running;
  };

  Client client_;
  std::string prefix_;
  std::vector<Played> nodes_;
  std::unique_ptr<HeartbeatStream> stream_;
  v1::StreamHeartbeatsRequest request_;
  v1::StreamHeartbeatsResponse response_;
  size_t next_ = 0;
  uint64_t sent_ = 0;
};

double MillisSince(absl::Time start) { return absl::ToDoubleMilliseconds(absl::Now() - start); }

void ReportMillis(benchmark::State& timer, std::vector<double> millis) {
  std::ranges::sort(millis);
  timer.counters["p50_ms"] = millis[millis.size() / 2];
  timer.counters["p99_ms"] = millis[millis.size() * 99 / 100];
  timer.counters["max_ms"] = millis.back();
}

// 2,000 nodes on four streams, 500 heartbeats a message, each with one release and one grant.
void StoredGrants(benchmark::State& timer) {
  const LiveDaemon daemon;
  daemon.SubmitBacklog();
  std::vector<Rack> racks;
  for (const char* const prefix : {"a", "b", "c", "d"})
    racks.emplace_back(daemon, prefix, 500, 16, "load");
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
BENCHMARK(StoredGrants)->Iterations(1)->UseRealTime()->Unit(benchmark::kSecond);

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
  ReportMillis(timer, millis);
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
