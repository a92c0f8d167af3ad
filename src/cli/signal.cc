#include "base/signals.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "client/conversation.h"
#include "client/lookup.h"

namespace fairshare {

namespace {

struct SignalFlags {
  std::string app;
  std::string signal;
  std::vector<int64_t> indexes;
  ServerFlags server;
};

absl::Status SignalApp(const SignalFlags& flags) {
  ASSIGN_OR_RETURN(const int number, ParseSignal(flags.signal));
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  ASSIGN_OR_RETURN(const std::vector<v1::Allocation> running,
                   FindRunning(client, app, flags.indexes));
  v1::Signal signal;
  signal.set_number(number);
  signal.set_to_command(true);
  absl::Status status;
  for (const v1::Allocation& allocation : running)
    status.Update(
        Within(absl::StrCat("index ", allocation.index()), SendSignal(client, allocation, signal)));
  return status;
}

}  // namespace

void AddSignal(CliCommand& root) {
  const auto flags = std::make_shared<SignalFlags>();
  CliCommand command = root.Add("signal", "Send a signal to an app's running commands",
                                {"fairshare signal train USR1"});
  command.Argument("APP", flags->app, "Its id or name")
      .Argument("SIGNAL", flags->signal, "Its name or number")
      .Option("--index", "I,J-K", Into(flags->indexes, ParseIndexes), "Only these indexes");
  flags->server.AddTo(command);
  command.Run([flags] { return SignalApp(*flags); });
}

}  // namespace fairshare
