#include <filesystem>
#include <iostream>
#include <map>

#include "api/specs.h"
#include "base/files.h"
#include "base/output_pattern.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output_printer.h"
#include "client/follow.h"
#include "client/lookup.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {

namespace {

struct LogsFlags {
  std::string app;
  std::vector<int64_t> indexes;
  std::optional<int64_t> attempt;
  bool follow = false;
  int64_t tail = 0;
  bool timestamps = false;
  ServerFlags server;
};

std::vector<std::string> FilesOf(const v1::App& app, const v1::Command& command,
                                 const v1::Allocation& allocation) {
  if (command.output().empty()) return {};
  const std::filesystem::path file =
      ExpandPattern(command.output(), PatternValuesOf(allocation, app.name(), app.user()));
  if (!command.output_is_default()) return {command.directory() / file};
  return {command.directory() / file, HomeDirectory() / file};
}

absl::Status ShowLogs(const LogsFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  ASSIGN_OR_RETURN(const uint64_t cursor, CursorOfApp(client, app.id()));
  ASSIGN_OR_RETURN(const std::vector<v1::Allocation> allocations,
                   AllocationsOfApp(client, app.id()));
  const auto is_wanted = [&](const v1::Allocation& allocation) {
    return (flags.indexes.empty() ||
            std::ranges::binary_search(flags.indexes, allocation.index())) &&
           flags.attempt.value_or(allocation.attempt()) == allocation.attempt();
  };
  std::map<std::pair<std::string, int64_t>, v1::Allocation> latest;
  for (const v1::Allocation& allocation : allocations) {
    if (is_wanted(allocation)) latest[{allocation.request(), allocation.index()}] = allocation;
  }
  if (latest.empty() && (!flags.follow || app.has_ended()))
    return NotFound("app ", app.id(),
                    allocations.empty() ? " has run nothing" : " has no such allocation",
                    app.reason().empty() ? "" : ": ", app.reason());
  const v1::Command command = FindRequest(client, app.id(), "").value_or(v1::Request()).command();
  if (command.first_only())
    std::erase_if(latest, [](const auto& entry) { return entry.first.second != 0; });
  if (!command.error().empty())
    std::cerr << "fairshare: standard error is in " << Printable(command.error()) << "\n";
  const bool is_shared = HasSeveral(app) && !command.first_only() && !command.output().empty() &&
                         !TellsIndexesApart(command.output());
  if (is_shared)
    std::cerr << "fairshare: the output of all indexes is in " << Printable(command.output())
              << "\n";

  OutputPrinter printer(
      client, {.follows = flags.follow,
               .names_indexes = (flags.indexes.size() != 1 && HasSeveral(app)) || latest.size() > 1,
               .escapes = true,
               .shows_own_file = !is_shared,
               .tail_lines = static_cast<int>(flags.tail),
               .timestamps = flags.timestamps,
               .local_files = [&](const v1::Allocation& allocation) {
                 return FilesOf(app, is_shared ? v1::Command() : command, allocation);
               }});
  for (const auto& [index, allocation] : latest) printer.Note(allocation);
  absl::Status status;
  if (flags.follow) {
    status = FollowApp(client, app.id(), cursor, [&](const v1::Allocation& allocation) {
               if (is_wanted(allocation)) printer.Note(allocation);
             }).status();
  }
  if (const auto [all_read, all_written] = printer.Finish(); !all_read || !all_written)
    status.Update(FailedQuietly());
  return status;
}

}  // namespace

void AddLogs(CliCommand& root) {
  const auto flags = std::make_shared<LogsFlags>();
  CliCommand command =
      root.Add("logs", "Show the output of an app's commands",
               {"fairshare logs -f train", "fairshare logs sweep --index 7 --attempt 1"});
  command.Argument("APP", flags->app, "Its id or name")
      .Flag("-f,--follow", flags->follow, "Go on until the app ends")
      .Option("-n,--tail", "N",
              Into(flags->tail,
                   [](const std::string& text) {
                     return ParseInteger(text, 1, std::numeric_limits<int32_t>::max());
                   }),
              "Only the last N lines of each stream")
      .Flag("-t,--timestamps", flags->timestamps,
            "Put before each line when it was written, to about a second")
      .Option("--index", "I,J-K", Into(flags->indexes, ParseIndexes), "Only these")
      .Option("--attempt", "N",
              Into(flags->attempt,
                   [](const std::string& text) {
                     return ParseInteger(text, 1, std::numeric_limits<uint32_t>::max());
                   }),
              "By default the latest of each");
  flags->server.AddTo(command);
  command.Run([flags] { return ShowLogs(*flags); });
}

}  // namespace fairshare
