#include "cli/attend.h"
#include "cli/commands.h"
#include "cli/submission.h"

namespace fairshare {

namespace {

struct RunFlags {
  SubmissionFlags app;
  ServerFlags server;
};

absl::Status Run(RunFlags& flags) {
  if (flags.app.arguments.empty())
    return WrongUsage("give the command after --, as in `fairshare run -- hostname`");
  const Signals signals = Signals::ThatEnd();
  flags.app.merges_streams = StreamsAreOne();
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App submitted, flags.app.Submit(client));
  return Attend(signals, client, submitted, /*shows_own_file=*/false);
}

}  // namespace

void AddRun(CliCommand& root) {
  const auto flags = std::make_shared<RunFlags>();
  CliCommand command = root.Add(
      "run",
      "Run the command that follows -- on the cluster, show its output and return its status",
      {"fairshare run -- hostname", "fairshare run --resources cpu=8,gpu=1 -- python train.py",
       "fairshare run --gang --count 2 --resources gpu=8 -- ./node.sh"});
  flags->app.AddTo(command);
  flags->server.AddTo(command);
  command.Run([flags] { return Run(*flags); });
}

}  // namespace fairshare
