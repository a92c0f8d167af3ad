// A release and a grant as real agents and users cause them, beside the plainest work there is.
// A trick for speed has to earn its place on these rows.
#include <benchmark/benchmark.h>

#include "absl/strings/str_cat.h"
#include "bench/cluster.h"
#include "support/random_cluster.h"

namespace fairshare {
namespace {

constexpr int kApps = 300;
constexpr int kTurnovers = 500'000;

// What an agent finds on a machine with eight GPUs.
NodeSpec GpuNode() {
  return {.address = "gpu-node.cluster.example.org",
          .boot_id = "0f8fad5b-d9cb-469f-a165-70867728950e",
          .capacity = {{"cpu", 64}, {"memory", 512 * kGi}, {"disk", 2048 * kGi}, {"gpu", 8}},
          .labels = {{"gpu_model", "H100"}},
          .ports = {{31'000, 31'999}}};
}

// What `fairshare run` sends from a login shell.
AppSpec TrainingApp(const std::string& queue, int number) {
  Command command{.arguments = {"python", "train.py", "--config", "sweep.yaml"},
                  .directory = "/home/someone/experiments",
                  .output = "fairshare-%j.out"};
  Environment::Variables variables;
  for (int i = 0; i < 30; ++i) variables[absl::StrCat("VARIABLE_", i)].assign(40, 'x');
  command.environment = Environment(variables);
  return {.settings = {.name = "train",
                       .user = absl::StrCat("user", number % 97),
                       .groups = {absl::StrCat("lab", number % 11)}},
          .queue = queue,
          .requests = {{.name = "r",
                        .number = 100'000,
                        .resources = {{"cpu", 8}, {"memory", 48 * kGi}, {"gpu", 1}},
                        .command = std::make_shared<const Command>(std::move(command)),
                        .time_limit = absl::Hours(1 + number % 24)}}};
}

void Turnover(benchmark::State& timer, bool real, bool core_alone) {
  BenchCluster cluster({5, 6}, 2000);
  for (int i = 0; i < kApps; ++i) {
    const std::string& queue = cluster.leaves()[i % cluster.leaves().size()];
    cluster.Submit(real ? TrainingApp(queue, i) : BenchApp(queue, 1, EndlessCount(kApps)));
  }
  if (real) {
    cluster.Fill(GpuNode());
  } else {
    cluster.Fill();
  }
  // From then on, each release also has to forget an old allocation.
  for (size_t beat = 0; beat < limits::kEndedAllocations; ++beat) cluster.BeatAndRecord();
  int64_t grants = 0;
  for ([[maybe_unused]] const auto round : timer)
    grants += static_cast<int64_t>(core_alone ? cluster.Beat(true) : cluster.BeatRecordAndReply());
  if (grants != timer.iterations()) timer.SkipWithError("the wrong number of grants was made");
}
BENCHMARK_CAPTURE(Turnover, real_work_core_alone, true, true)->Iterations(kTurnovers);
BENCHMARK_CAPTURE(Turnover, real_work_with_records_and_orders, true, false)->Iterations(kTurnovers);
BENCHMARK_CAPTURE(Turnover, plain_work_core_alone, false, true)->Iterations(kTurnovers);
BENCHMARK_CAPTURE(Turnover, plain_work_with_records_and_orders, false, false)
    ->Iterations(kTurnovers);

}  // namespace
}  // namespace fairshare
