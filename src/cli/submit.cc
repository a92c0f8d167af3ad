#include <iostream>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/submission.h"

namespace fairshare {

namespace {

struct SubmitFlags : QueryFlags {
  SubmissionFlags app;
  bool room_only = false;
};

absl::Status Submit(const SubmitFlags& flags) {
  const bool has_command = !flags.app.arguments.empty() || !flags.app.script.empty();
  if (!has_command && (!flags.room_only || !flags.app.output_file.empty()))
    return WrongUsage(
        "give a script, or the command after --, or pass --room-only to hold the resources and run "
        "nothing");
  if (has_command && flags.room_only) return WrongUsage("--room-only takes no command");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, flags.app.Submit(client));
  RETURN_IF_ERROR(ReportSubmission(app));
  if (!flags.room_only && flags.app.output_file.empty()) {
    std::cerr << "Its output goes to "
              << absl::StrReplaceAll(flags.app.OutputPattern(),
                                     {{"%j", absl::StrCat(app.id())}, {"%i", "INDEX"}})
              << "\n";
  }
  flags.output.Print(app, [&] { return absl::StrCat(app.id(), "\n"); });
  return absl::OkStatus();
}

}  // namespace

void AddSubmit(CliCommand& root) {
  const auto flags = std::make_shared<SubmitFlags>();
  CliCommand command = root.Add(
      "submit", "Submit a script, or the command that follows --, and print its app's id",
      {"fairshare submit --after prepare job.sh data.csv",
       "fairshare submit --selector 'model=A100|H100' --resources gpu=8 -- python train.py",
       "fairshare submit --count 500 --max-parallel 20 --retries 2 --output 'sweep-%i.log' -- "
       "./trial.sh",
       "fairshare submit --gang --count 4 --same-label rack --resources gpu=8 --time-limit 12h "
       "--room-only"});
  flags->app.AddTo(command);
  flags->app.keeps_output = true;
  command.Flag("--room-only", flags->room_only, "Hold the resources, and run no command");
  flags->output.AddTo(command, "-o");
  flags->server.AddTo(command);
  command.Run([flags] { return Submit(*flags); });
}

}  // namespace fairshare
