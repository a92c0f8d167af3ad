// Scenarios and workload logs. One that is accepted, and small, is played under the audit.
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "config/yaml_value.h"
#include "fuzz/promises.h"
#include "fuzz/targets.h"
#include "sim/observer.h"
#include "sim/playback.h"
#include "sim/scenario_file.h"
#include "sim/trace/replay.h"
#include "sim/virtual_stage.h"

namespace fairshare::fuzz {
namespace {

// A `config` that is a path would let the fuzzer open any file on the machine.
bool NamesAFile(const std::string& text) {
  const auto document = YamlDocument::Parse("", text);
  if (!document.ok()) return false;
  const YamlValue root(**document);
  std::vector<YamlValue> holders = root["events"].Items();
  holders.push_back(root);
  return std::ranges::any_of(holders, [](const YamlValue& holder) {
    return holder["config"].present() && !holder["config"].is_map();
  });
}

bool IsSmall(const Scenario& scenario) {
  int64_t size = 0;
  for (const ScenarioNodes& nodes : scenario.nodes) size += nodes.copies.size();
  for (const ScenarioApps& apps : scenario.apps) {
    for (const RequestSpec& request : apps.spec.requests)
      size += apps.copies.size() * (1 + request.number);
  }
  return size <= 10 * kMostAllocations;
}

// A scenario may rightly have billions of instants, and Play has no other way out.
struct LongEnough : std::exception {};

absl::StatusOr<v1::Report> PlayBriefly(const Scenario& scenario) {
  constexpr int kMostInstants = 100;
  VirtualStage stage(scenario.config);
  stage.AuditEveryStep();
  Observer observer;
  int instants = 0;
  try {
    ASSIGN_OR_RETURN(v1::Report report, Play(scenario, stage, [&](const Progress& progress) {
                       observer.Observe(stage.view(), progress.now);
                       if (++instants == kMostInstants) throw LongEnough();
                     }));
    observer.Finish(scenario.kinds, report);
    return report;
  } catch (const LongEnough&) {
    return v1::Report();
  }
}

}  // namespace

absl::Status TryScenario(const std::string& input) {
  if (NamesAFile(input)) return absl::OkStatus();
  const absl::StatusOr<Scenario> scenario = ParseScenario(input);
  if (!scenario.ok()) return CheckRefusal(scenario.status());
  if (!IsSmall(*scenario)) return absl::OkStatus();
  const absl::StatusOr<v1::Report> report = PlayBriefly(*scenario);
  if (report.ok()) return CheckAnswer(*report);
  return absl::IsInvalidArgument(report.status()) ? CheckRefusal(report.status()) : report.status();
}

absl::Status TryWorkloadLog(const std::string& input) {
  const FileHandle file(memfd_create("log", MFD_CLOEXEC));
  if (write(file.get(), input.data(), input.size()) != std::ssize(input))
    return FileError("write", "the log");
  const absl::StatusOr<Trace> trace = ReadTrace(absl::StrCat("/proc/self/fd/", file.get()));
  if (!trace.ok()) return CheckRefusal(trace.status());
  ASSIGN_OR_RETURN(const Replay replay,
                   MakeReplay(*trace, {3, "cpu=8,memory=32Gi,gpu=2"}, FirstComeConfig()));
  for (const auto& [reason, count] : replay.left_out.by_reason())
    RETURN_IF_ERROR(CheckPrintable(reason));
  if (replay.scenario.apps.empty() || !IsSmall(replay.scenario)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Report report, PlayBriefly(replay.scenario));
  // What could never run has been left out, with its reason.
  for (const v1::App& app : report.apps()) {
    RETURN_IF_ERROR(Promise(app.state() == v1::APP_STATE_FINISHED,
                            "a job did not finish: ", app.ShortDebugString()));
  }
  return CheckAnswer(report);
}

}  // namespace fairshare::fuzz
