// A real daemon with real agents, which run real commands.
#pragma once

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "base/files.h"
#include "e2e/binary_test.h"

namespace fairshare {

inline constexpr const char* kUntilGo = "until [ -e $0/go ]; do sleep 0.02; done; ";

inline bool IsAlive(const std::string& pid) { return kill(std::stoi(pid), 0) == 0; }

class ClusterTest : public BinaryTest {
 protected:
  // Commands outlive their agents, so they are stopped first.
  void TearDown() override {
    if (daemon == nullptr || agents.empty()) return;
    const nlohmann::json listed = Json({"apps"});
    for (const auto& app : listed["apps"]) Run({"cancel", app["id"]});
    EXPECT_TRUE(Eventually([&] { return Json({"queues"})["queues"][0]["running"] == 0; }));
    for (auto& [name, agent] : agents) {
      agent->Signal(SIGTERM);
      agent->Wait();
    }
  }

  void ServeQueues(
      const std::string& queues = "{preemption: {grace: 1s}, queues: [{name: default}]}") {
    Serve({"--config", files.Write("queues.yaml", queues)});
  }

  void StartAgent(const std::string& name,
                  Words flags = {"--resources", "cpu=2", "--run-as", "root"}) {
    flags.insert(flags.begin(), {"agent", "--name", name, "--data-dir", files.PathOf(name)});
    agents[name] = Spawn(flags);
    ASSERT_NE(agents[name]->AwaitLog("has joined"), "") << agents[name]->Wait().err;
  }

  void StartThreeAgents() {
    for (const char* const name : {"n1", "n2", "n3"}) StartAgent(name);
  }

  // The flags, then a shell script that has the test's directory as $0.
  Words Script(Words flags, const std::string& script) const {
    flags.insert(flags.end(), {"--", "sh", "-c", script, files.PathOf(".")});
    return flags;
  }

  // With a token of that user's, which is made the first time.
  Words As(const std::string& user, Words arguments) const {
    if (!Exists(files.PathOf(user)))
      Output({"token", "create", user, "--file", files.PathOf(user)});
    arguments.insert(arguments.begin() + 1, {"--token-file", files.PathOf(user)});
    return arguments;
  }

  nlohmann::json AllocationsOf(const std::string& app) const {
    return Json({"allocations", app})["allocations"];
  }

  nlohmann::json Json(Words arguments) const {
    arguments.insert(arguments.end(), {"-o", "json"});
    return nlohmann::json::parse(Output(arguments));
  }
  nlohmann::json AppNamed(const std::string& name) const { return Json({"explain", name})["app"]; }
  std::string Text(const std::string& name) const {
    return ReadFile(files.PathOf(name)).value_or("");
  }
  bool Appears(const std::string& name) const {
    return Eventually([&] { return Text(name).ends_with('\n'); });
  }

  static bool Eventually(const std::function<bool()>& holds) {
    for (const absl::Time end = absl::Now() + absl::Minutes(1); absl::Now() < end;
         absl::SleepFor(absl::Milliseconds(10))) {
      if (holds()) return true;
    }
    return false;
  }

  std::map<std::string, std::unique_ptr<Process>> agents;
};

}  // namespace fairshare
