#include <unistd.h>

#include <iostream>

#include "absl/time/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct QueuesFlags : QueryFlags {
  v1::ListQueuesRequest request;
  bool watch = false;
  bool settings = false;
  bool over_time = false;
};

absl::Status Show(const QueuesFlags& flags, Client& client) {
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListQueuesResponse>(flags.request));
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  flags.output.Print(list, [&] {
    constexpr const char* kClearScreen = "\x1b[H\x1b[2J";
    const char* const between = isatty(STDOUT_FILENO) != 0 ? kClearScreen : "\n";
    const std::string before = flags.watch ? between : "";
    if (flags.over_time) return before + OverTimeView(list.queues(), {}, kinds);
    if (flags.settings) return before + SettingsView(list.queues(), kinds);
    const auto cluster = client.Call<v1::GetClusterResponse>(v1::GetClusterRequest())
                             .value_or(v1::GetClusterResponse());
    Messages<v1::Queue> queues = list.queues();
    // The root has no share of anything but the whole.
    if (!queues.empty() && queues[0].path() == "root") {
      ProtoAmounts& whole = *queues[0].mutable_fair_share() = cluster.capacity();
      for (const auto& [kind, amount] : cluster.draining()) whole[kind] += amount;
    }
    return before + QueuesView(queues, kinds) + Printable(cluster.summary()) + "\n";
  });
  return absl::OkStatus();
}

absl::Status Queues(const QueuesFlags& flags) {
  if (flags.settings && flags.over_time)
    return WrongUsage("give --settings or --over-time, not both");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  RETURN_IF_ERROR(Show(flags, client));
  while (flags.watch && std::cout.flush()) {
    absl::SleepFor(absl::Seconds(1));
    if (flags.output.is_yaml()) std::cout << "---\n";
    const absl::Status status = Show(flags, client);
    if (!absl::IsUnavailable(status)) RETURN_IF_ERROR(status);
    if (!status.ok()) std::cerr << "fairshare: the daemon is away; still trying\n";
  }
  return absl::OkStatus();
}

}  // namespace

void AddQueues(CliCommand& root) {
  const auto flags = std::make_shared<QueuesFlags>();
  CliCommand command =
      root.Add("queues", "Show the queue tree, with usage against fair share",
               {"fairshare queues --watch", "fairshare queues --queue research -o json"});
  command
      .Option("-q,--queue", "PATH", *flags->request.mutable_queue(),
              "Only this queue and those below it")
      .Flag("-w,--watch", flags->watch, "Show it again every second, until Ctrl-C")
      .Flag("--over-time", flags->over_time, "Show what each has had against what it was due")
      .Flag("--settings", flags->settings, "Show policy, min and max instead of usage");
  flags->AddTo(command);
  command.Run([flags] { return Queues(*flags); });
}

}  // namespace fairshare
