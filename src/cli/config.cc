#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "api/to_proto.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "config/queue_file.h"
#include "config/review.h"
#include "scheduler/scheduler.h"

namespace fairshare {
namespace {

struct CheckFlags {
  std::string file;
  OutputFlag output;
};

absl::Status Check(const CheckFlags& flags) {
  ASSIGN_OR_RETURN(const Config config, ReadQueueFile(flags.file));
  const Scheduler core(config);
  const CoreView& view = core.view();
  v1::CheckedConfig checked;
  for (const auto& queue : view.tree.queues()) Describe(view, *queue, *checked.add_queues());
  for (const std::string& warning : Warnings(config))
    std::cerr << "warning: " << Printable(*checked.add_warnings() = warning) << "\n";
  flags.output.Print(checked, [&] { return SettingsView(checked.queues(), view.kinds); });
  std::cerr << Printable(flags.file) << " is valid: " << Counted(checked.queues_size(), "queue")
            << "\n";
  return absl::OkStatus();
}

struct ReloadFlags : QueryFlags {
  std::string file;
};

absl::Status ShowConfig(const ServerFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.Connect());
  ASSIGN_OR_RETURN(const auto shown, client.Call<v1::GetConfigResponse>(v1::GetConfigRequest()));
  if (shown.file().empty()) std::cerr << "The daemon has no queue file, and so one queue.\n";
  if (isatty(STDOUT_FILENO) == 0) {
    std::cout << shown.file();
    return absl::OkStatus();
  }
  for (const absl::string_view line : absl::StrSplit(absl::StripSuffix(shown.file(), "\n"), '\n'))
    std::cout << Printable(absl::StripSuffix(line, "\r")) << "\n";
  return absl::OkStatus();
}

absl::Status Reload(const ReloadFlags& flags) {
  v1::ReloadConfigRequest request;
  if (!flags.file.empty()) {
    ASSIGN_OR_RETURN(*request.mutable_file(), ReadQueueFileToSend(flags.file));
    request.set_file_name(Printable(std::filesystem::path(flags.file).filename().string()));
  }
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  const auto outcome = client.Call<v1::ReloadConfigResponse>(request);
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

  const auto reloading = std::make_shared<ReloadFlags>();
  CliCommand reload =
      group.Add("reload", "Have the daemon read its queue file again, and print what changed",
                {"fairshare config reload", "fairshare config reload --file queues.yaml"});
  reload.Option("--file", "FILE", reloading->file,
                "Send this file instead; only for daemons on etcd");
  reloading->AddTo(reload);
  reload.Run([reloading] { return Reload(*reloading); });

  const auto showing = std::make_shared<ServerFlags>();
  CliCommand show =
      group.Add("show", "Print the queue file in force", {"fairshare config show > queues.yaml"});
  showing->AddTo(show);
  show.Run([showing] { return ShowConfig(*showing); });
}

}  // namespace fairshare
