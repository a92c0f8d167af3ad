#include "base/text.h"
#include "cli/commands.h"
#include "cli/submission.h"

namespace fairshare {

namespace {

struct SubmitFlags : QueryFlags {
  SubmissionFlags app;
};

absl::Status Submit(const SubmitFlags& flags) {
  if (!flags.app.output_file.empty() && flags.app.arguments.empty())
    return WrongUsage(Quoted(flags.app.output_file) +
                      " is not table, json or yaml, and there is no command to write to it");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, flags.app.Submit(client));
  ReportSubmission(app);
  flags.output.Print(app, [&] { return absl::StrCat(app.id(), "\n"); });
  return absl::OkStatus();
}

}  // namespace

void AddSubmit(CliCommand& root) {
  const auto flags = std::make_shared<SubmitFlags>();
  CliCommand command = root.Add(
      "submit", "Submit an app and print its id. A command may follow --",
      {"fairshare submit --selector 'model=A100|H100' --resources gpu=8 -- python train.py",
       "fairshare submit --count 500 --max-parallel 20 --retries 2 --output 'sweep-%i.log' -- "
       "./trial.sh",
       "fairshare submit --gang --count 4 --same-label rack --resources gpu=8 --time-limit 12h"});
  flags->app.AddTo(command);
  const auto file_or_format = [flags](const std::string& text) {
    if (!flags->output.Set(text).ok()) flags->app.output_file = text;
    return absl::OkStatus();
  };
  command.Options("--output", "FILE", file_or_format,
                  "Append the command's output here, with %a for the app's id, %i for the index "
                  "and %t for the attempt. The name of a format means -o");
  flags->output.AddTo(command, "-o");
  flags->server.AddTo(command);
  command.Run([flags] { return Submit(*flags); });
}

}  // namespace fairshare
