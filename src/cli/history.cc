#include <iostream>

#include "api/enum_names.h"
#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/times.h"
#include "fairshare/v1/usage_service.pb.h"

namespace fairshare {

namespace {

struct HistoryFlags : QueryFlags {
  v1::ListHistoryRequest request;
  std::optional<absl::Time> since;
  std::optional<absl::Time> until;
  int64_t most = 100;
};

std::string HistoryView(const Messages<v1::App>& apps, const KindTable& kinds) {
  using enum Table::Column;
  Table table({{"ID", kNumber},
               {"NAME", kText},
               {"QUEUE", kText},
               {"USER", kText},
               {"STATE", kText},
               {"EXIT", kNumber},
               {"ENDED", kText},
               {"RAN", kNumber},
               {"NODES", kText},
               {"ASKED", kText},
               {"USED", kText},
               {"REASON", kText}});
  for (const v1::App& app : apps) {
    const bool has_status = app.state() == v1::APP_STATE_FINISHED || app.exit_code() != 0;
    table.Add({absl::StrCat(app.id()), app.name(), app.queue(), app.user(),
               ShortName(*v1::AppState_descriptor(), app.state()),
               has_status ? absl::StrCat(app.exit_code()) : "-", TimeText(app.ended()),
               RanCell(app), NodesCell(app), kinds.Format(ToMap(app.resources())),
               app.has_use() ? UseText(app.use()) : "-", app.reason()});
  }
  return table.Render();
}

absl::Status ShowHistory(const HistoryFlags& flags) {
  v1::ListHistoryRequest request = flags.request;
  if (flags.since) request.set_since(std::max(0.0, UnixSeconds(*flags.since)));
  if (flags.until) request.set_until(UnixSeconds(*flags.until));
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  v1::ListHistoryResponse all;
  do {
    request.set_page_size(
        static_cast<int>(std::min<int64_t>(flags.most - all.apps_size(), limits::kPageSize)));
    ASSIGN_OR_RETURN(const auto page, client.Call<v1::ListHistoryResponse>(request));
    all.MergeFrom(page);
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty() && all.apps_size() < flags.most);
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  flags.output.Print(all, [&] {
    return all.apps().empty() ? "No app that has ended matches.\n" : HistoryView(all.apps(), kinds);
  });
  if (!request.page_token().empty())
    std::cerr << "There are older ones; --last or --until reaches them.\n";
  if (all.complete_since() > request.since())
    std::cerr << "What ended before " << TimeText(all.complete_since()) << " has been dropped.\n";
  return absl::OkStatus();
}

}  // namespace

void AddHistory(CliCommand& root) {
  const auto flags = std::make_shared<HistoryFlags>();
  v1::ListHistoryRequest& request = flags->request;
  const auto moment = [](bool through) {
    return [through](const std::string& text) {
      return ParsePastTime(text, absl::LocalTimeZone(), through);
    };
  };
  CliCommand command =
      root.Add("history", "Find apps that have ended, with how they ended and what they used",
               {"fairshare history --user ana --state failed --since 7d",
                "fairshare history --name train -o json"});
  command.Option("-u,--user", "NAME", *request.mutable_user(), "Only this user's")
      .Option("-q,--queue", "PATH", *request.mutable_queue(), "Only those in or below this queue")
      .Option("--name", "NAME", *request.mutable_name(), "Only those with this name")
      .Options("--state", "STATES",
               IntoStates(*request.mutable_states(), *v1::AppState_descriptor()),
               "Only finished, failed or cancelled ones")
      .Option("--since", "WHEN", Into(flags->since, moment(false)),
              "Only those that ended since this long ago, or since this date")
      .Option("--until", "WHEN", Into(flags->until, moment(true)),
              "The same for the other end; a date includes that day")
      .Option(
          "-n,--last", "N",
          Into(flags->most,
               [](const std::string& text) { return ParseInteger(text, 1, limits::kLiveApps); }),
          "Only the latest N (100)");
  flags->AddTo(command);
  command.Run([flags] { return ShowHistory(*flags); });
}

}  // namespace fairshare
