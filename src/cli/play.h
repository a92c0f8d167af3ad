// What `simulate`, `drive` and `replay` share: playing with a progress bar, and printing the
// outcome.
#pragma once

#include <filesystem>
#include <string>

#include "cli/flags.h"
#include "fairshare/v1/report.pb.h"
#include "sim/observer.h"
#include "sim/scenario.h"
#include "sim/virtual_stage.h"
#include "web/report_page.h"

namespace fairshare {

// --report
class ReportFlag {
 public:
  void AddTo(CliCommand& command);
  bool given() const { return !path_.empty(); }
  absl::Status CheckSpares(const std::vector<std::string>& inputs) const;
  // Does nothing unless the flag is given. `source` is the file that was played.
  template <typename Outcome>
  absl::Status Write(const std::string& source, const Outcome& outcome,
                     const KindTable& kinds) const {
    return given()
               ? WriteReportPage(path_, std::filesystem::path(source).filename(), outcome, kinds)
               : absl::OkStatus();
  }

 private:
  std::string path_;
};

absl::StatusOr<v1::Report> PlayWithProgress(const Scenario& scenario, Stage& stage);
// The same, for a report with the figures of each queue and user, and the timeline.
absl::StatusOr<ObservedRun> PlayObserved(const Scenario& scenario, VirtualStage& stage);

// A queue file that turns jobs away makes the waits look good, so that must not go unseen.
void NoteUnserved(v1::Report& report, const char* noun);

// `explained` is the app whose reasons the stage has added, if any.
absl::Status PrintReport(const v1::Report& report, const KindTable& kinds, const OutputFlag& output,
                         const std::string& explained = "");
// `side` names the queue file, if there are two.
void PrintNotes(const v1::Report& report, const std::string& side = "");
absl::Status PrintComparison(v1::Comparison& comparison, const KindTable& kinds,
                             const OutputFlag& output, const ReportFlag& page,
                             const std::string& source);

// Fails if one is not met. `path` is the scenario's, for the messages.
absl::Status JudgeExpectations(const std::string& path, const v1::Report& report);

}  // namespace fairshare
