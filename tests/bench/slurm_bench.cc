// Slurm's commands on a long queue.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "bench/live_daemon.h"

namespace fairshare {
namespace {

void SqueueWith100000Jobs(benchmark::State& timer) {
  constexpr int kJobs = 100'000;
  constexpr int kUsers = 50;
  const LiveDaemon daemon(5, 6, {"--rate-limit", "1000000"});
  std::vector<std::jthread> users;
  users.reserve(kUsers);
  for (int user = 0; user < kUsers; ++user) {
    users.emplace_back([&daemon, user] {
      Client client = daemon.Connect();
      AppSpec job = TrainingApp(absl::StrCat("p", user % 5, ".q", user % 6), user);
      job.requests[0].number = 1;
      for (int i = 0; i < kJobs / kUsers; ++i) LiveDaemon::Submit(client, job, "load");
    });
  }
  users.clear();
  const std::string squeue = std::filesystem::path(BINARY).replace_filename("slurm/squeue");
  for ([[maybe_unused]] const auto round : timer) {
    const Outcome listed = Process({squeue, "--noheader"}, {"FAIRSHARE_SERVER=" + daemon.address(),
                                                            "FAIRSHARE_TOKEN=" + daemon.token()})
                               .Wait();
    if (std::ranges::count(listed.out, '\n') != kJobs)
      timer.SkipWithError("some jobs were not listed");
  }
}
BENCHMARK(SqueueWith100000Jobs)->Iterations(5)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace fairshare
