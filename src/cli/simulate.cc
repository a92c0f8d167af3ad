#include "cli/commands.h"
#include "cli/play.h"
#include "config/queue_file.h"
#include "sim/comparison.h"
#include "sim/scenario_file.h"
#include "sim/virtual_stage.h"

namespace fairshare {
namespace {

struct SimulateFlags {
  std::string file;
  bool audit = false;
  std::string explain;
  std::string compare;
  OutputFlag output;
  ReportFlag page;
};

void SetUpStage(const SimulateFlags& flags, VirtualStage& stage) {
  if (flags.audit) stage.AuditEveryStep();
  stage.Explain(flags.explain);
}

absl::StatusOr<ObservedRun> SimulateObserved(const Scenario& scenario, const SimulateFlags& flags) {
  VirtualStage stage(scenario.config);
  SetUpStage(flags, stage);
  return PlayObserved(scenario, stage);
}

absl::StatusOr<v1::Report> SimulateOne(const Scenario& scenario, const SimulateFlags& flags) {
  if (flags.page.given()) {
    ASSIGN_OR_RETURN(ObservedRun run, SimulateObserved(scenario, flags));
    return std::move(run).Finish();
  }
  VirtualStage stage(scenario.config);
  SetUpStage(flags, stage);
  return PlayWithProgress(scenario, stage);
}

absl::Status SimulateBoth(const Scenario& scenario, const SimulateFlags& flags) {
  if (!flags.explain.empty()) return WrongUsage("give --explain or --compare, not both");
  ASSIGN_OR_RETURN(const Config config, ReadQueueFile(flags.compare));
  ASSIGN_OR_RETURN(Scenario other, ReadScenarioFile(flags.file, &config));
  // They were written for the scenario's own queues.
  other.expectations.clear();
  v1::Comparison comparison;
  comparison.set_base_file(scenario.config.file.empty() ? flags.file : scenario.config.file);
  comparison.set_other_file(flags.compare);
  ASSIGN_OR_RETURN(ObservedRun base_run, SimulateObserved(scenario, flags));
  ASSIGN_OR_RETURN(ObservedRun other_run, SimulateObserved(other, flags));
  NoteUnserved(base_run.report, "app");
  NoteUnserved(other_run.report, "app");
  Compare(other.kinds, std::move(base_run), std::move(other_run), comparison);
  RETURN_IF_ERROR(PrintComparison(comparison, other.kinds, flags.output, flags.page, flags.file));
  return JudgeExpectations(flags.file, comparison.base());
}

absl::Status Simulate(const SimulateFlags& flags) {
  ASSIGN_OR_RETURN(const Scenario scenario, ReadScenarioFile(flags.file));
  RETURN_IF_ERROR(flags.page.CheckSpares({flags.file, flags.compare, scenario.config.file}));
  if (!flags.compare.empty()) return SimulateBoth(scenario, flags);
  ASSIGN_OR_RETURN(v1::Report report, SimulateOne(scenario, flags));
  const absl::Status written = flags.page.Write(flags.file, report, scenario.kinds);
  // The page must not change what is printed.
  report.clear_by_queue();
  report.clear_by_user();
  report.clear_waits();
  report.clear_timeline();
  RETURN_IF_ERROR(PrintReport(report, scenario.kinds, flags.output, flags.explain));
  RETURN_IF_ERROR(written);
  return JudgeExpectations(flags.file, report);
}

}  // namespace

void AddSimulate(CliCommand& root) {
  const auto flags = std::make_shared<SimulateFlags>();
  CliCommand command = root.Add(
      "simulate", "Run a scenario in virtual time; needs no daemon",
      {"fairshare simulate config/busy-cluster.yaml", "fairshare simulate scenario.yaml -o json",
       "fairshare simulate scenario.yaml --compare new-queues.yaml"});
  command.Argument("SCENARIO", flags->file, "The scenario file")
      .Option("--explain", "APP", flags->explain, "Say why this app waits at the end")
      .Option("--compare", "FILE", flags->compare,
              "Run it with this queue file too, and show who gains and who loses")
      .Flag("--audit", flags->audit, "Audit the scheduler after every instant, which is slow");
  flags->page.AddTo(command);
  flags->output.AddTo(command);
  command.Run([flags] { return Simulate(*flags); });
}

}  // namespace fairshare
