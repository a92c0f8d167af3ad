// The real binary, and nodes for it that are played from this process.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "api/client.h"
#include "api/specs.h"
#include "base/files.h"
#include "bench/cluster.h"
#include "bench/timing.h"
#include "fairshare/v1/query_service.pb.h"
#include "support/etcd_cluster.h"
#include "support/process.h"

namespace fairshare {

class LiveDaemon {
 public:
  explicit LiveDaemon(int parents = 5, int leaves_each = 6, std::vector<std::string> flags = {})
      : flags_(std::move(flags)) {
    std::string file = "queues:\n";
    for (int parent = 0; parent < parents; ++parent) {
      absl::StrAppend(&file, "- name: p", parent, "\n  queues:\n");
      for (int leaf = 0; leaf < leaves_each; ++leaf)
        absl::StrAppend(&file, "  - name: q", leaf, "\n");
    }
    files_.Write("queues.yaml", file);
    Start();
  }

  explicit LiveDaemon(const EtcdCluster* etcd)
      : LiveDaemon(5, 6,
                   etcd == nullptr ? std::vector<std::string>()
                                   : std::vector<std::string>{"--etcd", etcd->urls()}) {}

  void Start() {
    std::vector<std::string> words = {BINARY,
                                      "serve",
                                      "--listen",
                                      "127.0.0.1:0",
                                      "--config",
                                      files_.PathOf("queues.yaml"),
                                      "--data-dir",
                                      files_.PathOf("data"),
                                      "--node-unreachable-after",
                                      "5m"};
    words.insert(words.end(), flags_.begin(), flags_.end());
    process_ = std::make_unique<Process>(words, std::vector{"HOME=" + files_.PathOf("home")});
    if (std::ranges::count(flags_, "--http") > 0) page_url_ = process_->AwaitLog("page is at ");
    address_ = process_->AwaitLog("listening on ");
  }

  void Kill() { process_.reset(); }

  void Signal(int signal) const { process_->Signal(signal); }
  const std::string& address() const { return address_; }

  const std::string& page_url() const { return page_url_; }
  std::string token() const {
    std::string token = ReadFile(files_.PathOf("data/admin.token")).value();
    token.pop_back();
    return token;
  }

  Client Connect() const { return Connect({address_}); }
  Client Connect(std::vector<std::string> addresses) const {
    return Client({.addresses = std::move(addresses), .token = token()});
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
  std::vector<std::string> flags_;
  std::string page_url_;
  ScratchDirectory files_;
  std::unique_ptr<Process> process_;
  std::string address_;
};

// Nodes on one stream.
class Rack {
 public:
  Rack(const LiveDaemon& daemon, std::string prefix, int nodes, double cpus, const std::string& use)
      : client_(daemon.Connect()),
        prefix_(std::move(prefix)),
        spec_{.capacity = {{"cpu", cpus}, {"memory", cpus * 0x1p32}}, .labels = {{"use", use}}},
        nodes_(nodes) {
    Rejoin(client_);
    Beat(nodes);
  }

  // Registers the nodes with what they run, and opens a new stream.
  void Rejoin(Client client) {
    v1::RegisterNodesRequest request;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      v1::NodeRegistration& node = *request.add_nodes();
      ToProto(spec_, node);
      node.set_name(absl::StrCat(prefix_, i));
      node.set_order_cursor(nodes_[i].cursor);
      for (const uint64_t id : nodes_[i].running) node.add_running()->set_allocation_id(id);
      nodes_[i].sequence = 0;
    }
    client_ = std::move(client);
    std::ignore = client_.Call<v1::RegisterNodesResponse>(request).value();
    stream_ = client_.OpenHeartbeatStream();
    response_.Clear();
    sent_ = 0;
  }

  int64_t running() const {
    size_t all = 0;
    for (const Played& node : nodes_) all += node.running.size();
    return static_cast<int64_t>(all);
  }
  int64_t stops() const { return stops_; }

  // The next `count` nodes each report their oldest allocation as done. Returns the starts
  // received.
  int64_t Beat(int count, bool with_exits = true) {
    v1::StreamHeartbeatsRequest& request = request_;
    request.Clear();
    for (int i = 0; i < count; ++i, next_ = (next_ + 1) % nodes_.size()) {
      Played& node = nodes_[next_];
      v1::HeartbeatRequest& heartbeat = *request.add_heartbeats();
      heartbeat.set_node(absl::StrCat(prefix_, next_));
      heartbeat.set_sequence(++node.sequence);
      heartbeat.set_order_cursor(node.cursor);
      if (node.running.empty() || !with_exits) continue;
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
      stops_ += orders.stop_size();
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
  NodeSpec spec_;
  std::vector<Played> nodes_;
  std::unique_ptr<HeartbeatStream> stream_;
  v1::StreamHeartbeatsRequest request_;
  v1::StreamHeartbeatsResponse response_;
  size_t next_ = 0;
  uint64_t sent_ = 0;
  int64_t stops_ = 0;
};

}  // namespace fairshare
