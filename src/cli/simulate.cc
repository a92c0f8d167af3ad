#include "cli/commands.h"
#include "cli/play.h"
#include "sim/scenario_file.h"
#include "sim/virtual_stage.h"

namespace fairshare {
namespace {

struct SimulateFlags {
  std::string file;
  bool audit = false;
  std::string explain;
  OutputFlag output;
};

absl::Status Simulate(const SimulateFlags& flags) {
  ASSIGN_OR_RETURN(const Scenario scenario, ReadScenarioFile(flags.file));
  VirtualStage stage(scenario.config);
  if (flags.audit) stage.AuditEveryStep();
  stage.Explain(flags.explain);
  return PlayAndPrint(flags.file, scenario, stage, flags.output, flags.explain);
}

}  // namespace

void AddSimulate(CliCommand& root) {
  const auto flags = std::make_shared<SimulateFlags>();
  CliCommand command = root.Add(
      "simulate", "Run a scenario in virtual time; needs no daemon",
      {"fairshare simulate config/busy-cluster.yaml", "fairshare simulate scenario.yaml -o json"});
  command.Argument("SCENARIO", flags->file, "The scenario file")
      .Option("--explain", "APP", flags->explain, "Say why this app waits at the end")
      .Flag("--audit", flags->audit, "Audit the scheduler after every instant, which is slow");
  flags->output.AddTo(command);
  command.Run([flags] { return Simulate(*flags); });
}

}  // namespace fairshare
