#include <iostream>

#include "api/to_proto.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "config/queue_file.h"
#include "config/review.h"

namespace fairshare {
namespace {

struct CheckFlags {
  std::string file;
  OutputFlag output;
};

absl::Status Check(const CheckFlags& flags) {
  ASSIGN_OR_RETURN(const Config config, ReadQueueFile(flags.file));
  const State state(config, {});
  v1::CheckedConfig checked;
  for (const auto& queue : state.tree.queues()) Describe(state, *queue, *checked.add_queues());
  for (const std::string& warning : Warnings(config))
    std::cerr << "warning: " << Printable(*checked.add_warnings() = warning) << "\n";
  flags.output.Print(checked, [&] { return SettingsView(checked.queues(), state.kinds); });
  std::cerr << Printable(flags.file) << " is valid: " << Counted(checked.queues_size(), "queue")
            << "\n";
  return absl::OkStatus();
}

absl::Status Reload(const QueryFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  const auto outcome = client.Call<v1::ReloadConfigResponse>(v1::ReloadConfigRequest());
  if (!outcome.ok()) return outcome.status();
  for (const std::string& warning : outcome->warnings())
    std::cerr << "warning: " << Printable(warning) << "\n";
  flags.output.Print(*outcome, [&] {
    std::string text = outcome->differences().empty() ? "no changes\n" : "";
    for (const std::string& line : outcome->differences())
      absl::StrAppend(&text, Printable(line), "\n");
    return text;
  });
  return absl::OkStatus();
}

}  // namespace

void AddConfig(CliCommand& root) {
  CliCommand group =
      root.Add("config", "Work with queue files", {"fairshare config check queues.yaml"});
  const auto flags = std::make_shared<CheckFlags>();
  CliCommand check = group.Add(
      "check", "Check a queue file and show its settings; needs no daemon",
      {"fairshare config check queues.yaml", "fairshare config check queues.yaml -o json"});
  check.Argument("FILE", flags->file, "The queue file");
  flags->output.AddTo(check);
  check.Run([flags] { return Check(*flags); });

  AddConfigPlan(group);
  AddConfigImport(group);

  const auto reloading = std::make_shared<QueryFlags>();
  CliCommand reload =
      group.Add("reload", "Have the daemon read its queue file again, and print what changed",
                {"fairshare config reload"});
  reloading->AddTo(reload);
  reload.Run([reloading] { return Reload(*reloading); });
}

}  // namespace fairshare
