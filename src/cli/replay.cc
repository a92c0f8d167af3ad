#include "sim/trace/replay.h"

#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/play.h"
#include "cli/run_views.h"
#include "config/queue_file.h"
#include "sim/comparison.h"

namespace fairshare {
namespace {

struct ReplayFlags {
  std::string file;
  ReplayCluster cluster;
  std::string config;
  std::string compare;
  OutputFlag output;
  ReportFlag page;
};

std::string RowsText(const RowCount& count, const char* noun) {
  return absl::StrCat(Counted(count.rows, noun), count.rows > 1 ? " (from line " : " (line ",
                      count.first_line, ")");
}

absl::StatusOr<ObservedRun> ReplayOne(const Replay& replay) {
  VirtualStage stage(replay.scenario.config);
  ASSIGN_OR_RETURN(ObservedRun run, PlayObserved(replay.scenario, stage));
  for (const auto& [reason, count] : replay.left_out.by_reason()) {
    v1::LeftOut& out = *run.report.add_left_out();
    out.set_reason(reason);
    out.set_rows(count.rows);
    out.set_first_line(count.first_line);
  }
  NoteUnserved(run.report, "job");
  return run;
}

absl::Status ReplayLog(const ReplayFlags& flags) {
  if (flags.cluster.nodes == 0 || flags.cluster.resources.empty())
    return WrongUsage("give the cluster, as in --nodes 100 --node-resources cpu=64,memory=256Gi");
  ASSIGN_OR_RETURN(Config config,
                   flags.config.empty() ? FirstComeConfig() : ReadQueueFile(flags.config));
  ASSIGN_OR_RETURN(Config other, flags.compare.empty() ? Config() : ReadQueueFile(flags.compare));
  RETURN_IF_ERROR(flags.page.CheckSpares({flags.file, flags.compare, flags.config}));
  ASSIGN_OR_RETURN(const Trace trace, ReadTrace(flags.file));
  ASSIGN_OR_RETURN(Replay replay, MakeReplay(trace, flags.cluster, std::move(config)));
  for (const auto& [reason, count] : replay.left_out.by_reason())
    std::cerr << "left out " << RowsText(count, "row") << ": " << reason << "\n";
  if (replay.scenario.apps.empty()) {
    return Invalid(Printable(flags.file), " has no job to replay",
                   trace.jobs.empty() ? "; it must be in the Standard Workload Format, or be the "
                                        "output of `sacct -P` with its header line"
                                      : " on this cluster");
  }
  for (const auto& [reason, count] : replay.adjusted.by_reason())
    std::cerr << RowsText(count, "job") << " " << reason << "\n";

  ASSIGN_OR_RETURN(ObservedRun run, ReplayOne(replay));
  if (flags.compare.empty()) {
    v1::Report report = std::move(run).Finish();
    absl::Status written = flags.page.Write(flags.file, report, replay.scenario.kinds);
    report.clear_timeline();
    flags.output.Print(report, [&] { return ExperienceView(report, replay.scenario.kinds); });
    std::cout.flush();
    PrintNotes(report);
    return written;
  }
  v1::Comparison comparison;
  comparison.set_base_file(flags.config.empty() ? "one fifo queue" : flags.config);
  comparison.set_other_file(flags.compare);
  other.kinds.merge(replay.scenario.config.kinds);
  ASSIGN_OR_RETURN(replay, MakeReplay(trace, flags.cluster, std::move(other)));
  ASSIGN_OR_RETURN(ObservedRun other_run, ReplayOne(replay));
  Compare(replay.scenario.kinds, std::move(run), std::move(other_run), comparison);
  return PrintComparison(comparison, replay.scenario.kinds, flags.output, flags.page, flags.file);
}

}  // namespace

void AddReplay(CliCommand& root) {
  const auto flags = std::make_shared<ReplayFlags>();
  CliCommand command =
      root.Add("replay", "Run a workload log in virtual time; needs no daemon",
               {"fairshare replay KTH-SP2.swf.gz --nodes 100 --node-resources cpu=1",
                "fairshare replay sacct.txt --nodes 40 --node-resources cpu=64,memory=256Gi,gpu=4 "
                "--config queues.yaml --compare new-queues.yaml"});
  const auto count = [](const std::string& text) { return ParseInteger(text, 1, limits::kNodes); };
  command
      .Argument(
          "TRACE", flags->file,
          "A log in the Standard Workload Format, or the output of `sacct -P`; may be gzipped")
      .Option("--nodes", "N", Into(flags->cluster.nodes, count), "How many nodes (required)")
      .Option("--node-resources", "LIST", flags->cluster.resources,
              "What each has, such as cpu=64,memory=256Gi (required)")
      .Option("--config", "FILE", flags->config, "The queue file; by default one fifo queue")
      .Option("--compare", "FILE", flags->compare,
              "Run it with this queue file too, and show who gains and who loses");
  flags->page.AddTo(command);
  flags->output.AddTo(command);
  command.Run([flags] { return ReplayLog(*flags); });
}

}  // namespace fairshare
