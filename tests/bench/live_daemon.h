// The real binary, with its store and tokens.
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

  void RestartWithTls() {
    Kill();
    Process({BINARY, "tls", "init", "--data-dir", files_.PathOf("data")}).Wait();
    Start();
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
    const std::string authority = ReadFile(files_.PathOf("data/tls/ca.crt")).value_or("");
    return Client({.addresses = std::move(addresses),
                   .token = token(),
                   .channel = {.tls = !authority.empty(), .authority = authority}});
  }

  // 300 apps over the 30 leaves, for the nodes labelled "load".
  void SubmitBacklog(bool of_commands = false) const {
    Client client = Connect();
    for (int i = 0; i < 300; ++i) {
      const std::string queue = absl::StrCat("p", i % 5, ".q", i / 5 % 6);
      Submit(client, of_commands ? TrainingApp(queue, i) : BenchApp(queue, 1, 1'000'000), "load");
    }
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

}  // namespace fairshare
