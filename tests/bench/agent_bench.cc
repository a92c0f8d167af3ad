// Real commands through a real daemon and agent.

#include <benchmark/benchmark.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "bench/timing.h"
#include "support/process.h"

namespace fairshare {

namespace {

class OneNode {
 public:
  OneNode() {
    daemon_.AwaitLog("listening on ");
    agent_.emplace(
        std::vector<std::string>{BINARY, "agent", "--resources", "cpu=32,memory=64Gi", "--run-as",
                                 "root", "--data-dir", files_.PathOf("agent")},
        home_);
    agent_->AwaitLog("has joined");
  }
  OneNode(const OneNode&) = delete;
  OneNode& operator=(const OneNode&) = delete;
  ~OneNode() {
    agent_->Signal(SIGTERM);
    agent_->Wait();
  }

  void Do(benchmark::State& timer, std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), BINARY);
    if (Process(arguments, home_).Wait().status != 0) timer.SkipWithError("a command failed");
  }

  double AgentMebibytes() const {
    const std::string status = ReadFile(absl::StrCat("/proc/", agent_->id(), "/status")).value();
    return std::stod(status.substr(status.find("VmRSS:") + std::string("VmRSS:").size())) / 1024;
  }

 private:
  ScratchDirectory files_;
  std::vector<std::string> home_ = {"HOME=" + files_.PathOf("home")};
  Process daemon_{{BINARY, "serve", "--listen", "127.0.0.1:0"}, home_};
  std::optional<Process> agent_;
};

void RunTrue(benchmark::State& timer) {
  const OneNode node;
  timer.counters["idle_agent_MiB"] = node.AgentMebibytes();
  std::vector<double> millis;
  for ([[maybe_unused]] const auto round : timer) {
    const absl::Time start = absl::Now();
    node.Do(timer, {"run", "--", "true"});
    millis.push_back(MillisSince(start));
  }
  ReportPercentiles(timer, millis, "ms");
}
BENCHMARK(RunTrue)->Iterations(200)->UseRealTime()->Unit(benchmark::kMillisecond);

void ArrayOf1000True(benchmark::State& timer) {
  const OneNode node;
  for ([[maybe_unused]] const auto round : timer) {
    node.Do(timer, {"submit", "--count", "1000", "--output", "/dev/null", "--", "true"});
    node.Do(timer, {"wait", "true"});
  }
  timer.counters["agent_MiB"] = node.AgentMebibytes();
}
BENCHMARK(ArrayOf1000True)->Iterations(3)->UseRealTime()->Unit(benchmark::kMillisecond);

double MillisOfBareLoop(int commands, int at_a_time) {
  const absl::Time start = absl::Now();
  for (int started = 0; started < commands + at_a_time; ++started) {
    if (started >= at_a_time) wait(nullptr);
    if (started < commands && fork() == 0) _exit(execl("/bin/true", "true", nullptr));
  }
  return MillisSince(start);
}

void TenThousandTrue(benchmark::State& timer) {
  timer.counters["bare_loop_ms"] = MillisOfBareLoop(10'000, 32);
  const OneNode node;
  for ([[maybe_unused]] const auto round : timer) {
    node.Do(timer, {"submit", "--count", "10000", "--output", "/dev/null", "--", "true"});
    node.Do(timer, {"wait", "true"});
  }
}
BENCHMARK(TenThousandTrue)->Iterations(1)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace

}  // namespace fairshare
