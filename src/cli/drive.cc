#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/play.h"
#include "fairshare/v1/query_service.pb.h"
#include "sim/live_stage.h"
#include "sim/scenario_file.h"

namespace fairshare {
namespace {

struct DriveFlags : QueryFlags {
  std::string file;
  double speed = 1;
  bool clean = false;
};

absl::StatusOr<double> ParseSpeed(const std::string& text) {
  ASSIGN_OR_RETURN(const double speed, ParseNumber(text));
  if (speed <= 0) return Invalid("the speed must be above 0");
  return speed;
}

absl::Status Drive(const DriveFlags& flags) {
  ASSIGN_OR_RETURN(const Scenario scenario, ReadScenarioFile(flags.file));
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto cluster,
                   client.Call<v1::GetClusterResponse>(v1::GetClusterRequest()));
  if (cluster.nodes() > 0 || cluster.live_apps() > 0) {
    std::cerr << "fairshare: warning: the daemon already has " << Counted(cluster.nodes(), "node")
              << " and " << Counted(cluster.live_apps(), "live app")
              << ", so the result may differ from a simulation\n";
  }
  LiveStage stage(client, flags.speed);
  RETURN_IF_ERROR(stage.IntroduceKinds(scenario));
  const absl::StatusOr<v1::Report> report = PlayWithProgress(scenario, stage);
  absl::Status status =
      report.ok() ? PrintReport(*report, scenario.kinds, flags.output) : report.status();
  if (status.ok()) status = JudgeExpectations(flags.file, *report);
  if (flags.clean) status.Update(stage.CleanUp());
  return status;
}

}  // namespace

void AddDrive(CliCommand& root) {
  const auto flags = std::make_shared<DriveFlags>();
  CliCommand command =
      root.Add("drive", "Play a scenario's nodes and apps against a daemon, in real time",
               {"fairshare drive config/busy-cluster.yaml --speed 600",
                "fairshare drive scenario.yaml --clean"});
  command
      .Argument("SCENARIO", flags->file, "The scenario file; the daemon's own queue file applies")
      .Option("--speed", "X", Into(flags->speed, ParseSpeed),
              "Play this many times faster than real time (1)")
      .Flag("--clean", flags->clean, "At the end, cancel its apps and unregister its nodes");
  flags->AddTo(command);
  command.Run([flags] { return Drive(*flags); });
}

}  // namespace fairshare
