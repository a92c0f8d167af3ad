#include "cli/play.h"

#include <unistd.h>

#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/run_views.h"
#include "cli/views.h"
#include "sim/observer.h"
#include "sim/playback.h"

namespace fairshare {
namespace {

// Drawn on standard error if that is a terminal, and only once a run has proved slow.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (drawn_) std::cerr << kClearLine;
  }

  void Show(const Progress& progress) {
    if (!on_terminal_ || absl::Now() < next_draw_) return;
    next_draw_ = absl::Now() + kBetweenDraws;
    drawn_ = true;
    constexpr size_t kWidth = 30;
    const auto filled = static_cast<size_t>(progress.fraction * kWidth);
    std::cerr << absl::StrFormat("%s[%s%s] %3.0f%%  %s  %s", kClearLine, std::string(filled, '#'),
                                 std::string(kWidth - filled, '-'), 100 * progress.fraction,
                                 DurationText(progress.now), Counted(progress.granted, "grant"));
  }

 private:
  static constexpr const char* kClearLine = "\r\x1b[K";
  static constexpr absl::Duration kBetweenDraws = absl::Milliseconds(100);

  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool drawn_ = false;
  absl::Time next_draw_ = absl::Now() + kBetweenDraws;
};

}  // namespace

void ReportFlag::AddTo(CliCommand& command) {
  command.Option("--report", "FILE", path_, "Also write a page of plots, as one HTML file");
}

absl::Status ReportFlag::CheckSpares(const std::vector<std::string>& inputs) const {
  for (const std::string& input : inputs) {
    if (std::error_code missing; std::filesystem::equivalent(path_, input, missing))
      return WrongUsage(
          absl::StrCat("--report would overwrite ", Printable(input), ", which is being read"));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Report> PlayWithProgress(const Scenario& scenario, Stage& stage) {
  ProgressBar bar;
  return Play(scenario, stage, [&](const Progress& progress) { bar.Show(progress); });
}

absl::StatusOr<ObservedRun> PlayObserved(const Scenario& scenario, VirtualStage& stage) {
  ProgressBar bar;
  ObservedRun run;
  ASSIGN_OR_RETURN(run.report, Play(scenario, stage, [&](const Progress& progress) {
                     run.observer->Observe(stage.view(), progress.now);
                     bar.Show(progress);
                   }));
  run.observer->ObserveEnd(stage.view());
  run.kinds = stage.view().kinds;
  return run;
}

void NoteUnserved(v1::Report& report, const char* noun) {
  for (const auto& [state, what] : {std::pair(v1::APP_STATE_REJECTED, "rejected"),
                                    {v1::APP_STATE_PENDING, "left waiting"},
                                    {v1::APP_STATE_FAILED, "stopped"}}) {
    int64_t count = 0;
    const v1::App* first = nullptr;
    for (const v1::App& app : report.apps()) {
      if (app.state() == state && count++ == 0) first = &app;
    }
    if (first != nullptr) {
      report.add_notes(absl::StrCat(Counted(count, noun), " ", what, ", such as ", first->name(),
                                    ": ", first->reason()));
    }
  }
}

void PrintNotes(const v1::Report& report, const std::string& side) {
  for (const std::string& note : report.notes())
    std::cerr << "note: " << (side.empty() ? "" : Printable(side) + ": ") << Printable(note)
              << "\n";
}

absl::Status PrintComparison(v1::Comparison& comparison, const KindTable& kinds,
                             const OutputFlag& output, const ReportFlag& page,
                             const std::string& source) {
  absl::Status written = page.Write(source, comparison, kinds);
  comparison.mutable_base()->clear_timeline();
  comparison.mutable_other()->clear_timeline();
  output.Print(comparison, [&] { return ComparisonView(comparison, kinds); });
  std::cout.flush();
  PrintNotes(comparison.base(), comparison.base_file());
  PrintNotes(comparison.other(), comparison.other_file());
  return written;
}

absl::Status PrintReport(const v1::Report& report, const KindTable& kinds, const OutputFlag& output,
                         const std::string& explained) {
  const auto app = std::find_if(report.apps().begin(), report.apps().end(),
                                [&](const v1::App& other) { return other.name() == explained; });
  if (!explained.empty() && app == report.apps().end())
    return NotFound("no app named ", Quoted(explained), " was submitted in the run");
  output.Print(report, [&] {
    return ReportView(report, kinds) +
           (explained.empty() ? "" : "\n" + ExplanationView(*app, report.reasons()));
  });
  std::cout.flush();
  PrintNotes(report);
  return absl::OkStatus();
}

absl::Status JudgeExpectations(const std::string& path, const v1::Report& report) {
  std::string failures;
  int failed = 0;
  for (const v1::ExpectationResult& result : report.expectations()) {
    if (result.met()) continue;
    ++failed;
    absl::StrAppend(&failures, path, ":", result.line(), ": ", result.subject(), " is ",
                    result.actual(), ", expected ", result.expected(), "\n");
  }
  const std::string all = Counted(report.expectations_size(), "expectation");
  if (failed > 0) return WrongState(failures, failed, " of ", all, " not met");
  if (!report.expectations().empty()) std::cerr << all << " met\n";
  return absl::OkStatus();
}

}  // namespace fairshare
