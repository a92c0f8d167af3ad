#include "cli/attend.h"
#include "cli/commands.h"
#include "cli/submission.h"

namespace fairshare {

namespace {

struct RunFlags {
  SubmissionFlags app;
  ServerFlags server;
  bool terminal = false;
  bool no_input = false;
};

absl::Status Run(RunFlags& flags) {
  if (flags.app.arguments.empty() && flags.app.script.empty())
    return WrongUsage("give the command after --, as in `fairshare run -- hostname`");
  const Signals signals = Signals::ThatEnd();
  flags.app.merges_streams = StreamsAreOne();
  const bool is_one = flags.app.placement.gang || (flags.app.HowMany() == 1 && !flags.app.keep);
  if (flags.terminal && (!is_one || flags.no_input || !flags.app.output_file.empty()))
    return WrongUsage("--pty is for one command or a gang, with neither --no-input nor --output");
  if (is_one && !flags.no_input && HasInput()) flags.app.input = Input::kPipe;
  if (flags.terminal) flags.app.input = Input::kTerminal;
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App submitted, flags.app.Submit(client));
  return Attend(signals, client, submitted, /*shows_own_file=*/false,
                static_cast<v1::Input>(flags.app.input));
}

}  // namespace

void AddRun(CliCommand& root) {
  const auto flags = std::make_shared<RunFlags>();
  CliCommand command = root.Add(
      "run",
      "Run the command that follows -- on the cluster, show its output and return its status",
      {"fairshare run -- hostname", "fairshare run --resources cpu=8,gpu=1 -- python train.py",
       "fairshare run --pty --resources gpu=1 -- bash",
       "fairshare run --gang --count 2 --resources gpu=8 -- ./node.sh"});
  flags->app.AddTo(command);
  command.Flag("--pty", flags->terminal, "Give it a terminal, as for a shell")
      .Flag("--no-input", flags->no_input, "Do not read standard input; an array never does");
  flags->server.AddTo(command);
  command.Run([flags] { return Run(*flags); });
}

}  // namespace fairshare
