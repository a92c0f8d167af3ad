// A daemon inside the test's process, reached over real gRPC on loopback.
#pragma once

#include <google/protobuf/text_format.h>

#include <memory>
#include <string>

#include "api/client.h"
#include "base/files.h"
#include "config/queue_file.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/query_service.pb.h"
#include "server/daemon.h"
#include "support/matchers.h"
#include "support/process.h"

namespace fairshare {

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

// Calls the RPC `name` with a request in protobuf's text format.
#define RPC_AS(caller, name, text) \
  (caller).Call<v1::name##Response>(FromText<v1::name##Request>(text))
#define RPC(name, text) RPC_AS(client(), name, text)

class DaemonTest : public testing::Test {
 protected:
  DaemonTest() { Restart({}); }

  void Restart(DaemonOptions options) {
    options.config =
        ParseQueueFile("queues: [{name: default}, {name: lab, queues: [{name: x}]}]").value();
    options.listen = "127.0.0.1:0";
    options.data_directory = files_.PathOf("data");
    daemon_.reset();
    daemon_ = Daemon::Start(options).value();
    client_ = std::make_unique<Client>(ClientWith(admin_secret()));
  }

  std::string admin_secret() const {
    std::string secret = ReadFile(files_.PathOf("data/admin.token")).value();
    secret.pop_back();
    return secret;
  }

  Client ClientWith(const std::string& secret) const {
    return Client({.addresses = {daemon_->address()}, .token = secret});
  }
  // The admin's.
  Client& client() { return *client_; }
  void StopDaemon() { daemon_.reset(); }
  std::string DataPath(const std::string& name) const { return files_.PathOf("data/" + name); }

  void AddNode(const std::string& name, int cpus) {
    ASSERT_TRUE(
        IsOk(RPC(RegisterNodes,
                 absl::StrCat("nodes {name: '", name,
                              "' address: 'host:22' capacity {key: 'cpu' value: ", cpus, "}}"))));
  }

  v1::App Submit(int count, const std::string& more = "") {
    return RPC(SubmitApp, absl::StrCat("name: 'job' requests {count: ", count,
                                       " resources {key: 'cpu' value: 1}} ", more))
        .value()
        .app();
  }

 private:
  ScratchDirectory files_;
  std::unique_ptr<Daemon> daemon_;
  std::unique_ptr<Client> client_;
};

}  // namespace fairshare
