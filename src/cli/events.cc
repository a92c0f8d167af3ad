#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "api/documents.h"
#include "api/enum_names.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/times.h"
#include "client/lookup.h"
#include "fairshare/v1/event_service.pb.h"

namespace fairshare {
namespace {

struct EventsFlags : QueryFlags {
  v1::ListEventsRequest request;
  std::string app;
  bool follow = false;
};

std::string EventLine(const v1::Event& event) {
  return absl::StrFormat("%s  %-16s  %s%s\n", TimeText(event.time()), EventTypeName(event.type()),
                         Printable(event.text()),
                         event.actor().empty() ? "" : " [by " + Printable(event.actor()) + "]");
}

absl::Status PrintEvents(const EventsFlags& flags, Client& client, v1::ListEventsRequest request) {
  v1::ListEventsResponse all;
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(const auto page, client.Call<v1::ListEventsResponse>(request));
    all.MergeFrom(page);
    request.set_cursor(page.cursor());
    request.clear_last();
    more = page.more();
  }
  all.clear_more();
  flags.output.Print(all, [&] {
    std::string lines;
    for (const v1::Event& event : all.events()) lines += EventLine(event);
    return lines;
  });
  return absl::OkStatus();
}

absl::Status FollowEvents(const EventsFlags& flags, Client& client,
                          const v1::ListEventsRequest& first) {
  v1::WatchEventsRequest request;
  request.set_cursor(first.cursor());
  *request.mutable_filter() = first.filter();
  request.set_last(first.last());

  bool complained = false;
  const auto take = [&](const v1::WatchEventsResponse& page) {
    for (const v1::Event& event : page.events()) {
      if (flags.output.is_table()) {
        std::cout << EventLine(event);
      } else {
        std::cout << (flags.output.is_yaml() ? "---\n" + ToYaml(event) : ToJsonLine(event));
      }
    }
    request.set_cursor(page.cursor());
    request.clear_last();

    complained = false;
    return !std::cout.flush().fail();
  };
  // A stream is not retried, so a plain call first finds a daemon that answers.
  RETURN_IF_ERROR(client.Kinds().status());
  for (absl::Status status; !(status = client.WatchEvents(request, take)).ok();) {
    if (!absl::IsUnavailable(status) && !absl::IsCancelled(status)) return status;
    if (!std::exchange(complained, true))
      std::cerr << "fairshare: the daemon is away; still trying\n";
    absl::SleepFor(absl::Milliseconds(100));
    client.Kinds().IgnoreError();
  }
  return absl::OkStatus();
}

absl::Status Events(const EventsFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  v1::ListEventsRequest request = flags.request;
  if (request.last() == 0 && request.cursor().empty()) request.set_last(limits::kEvents);
  if (!flags.app.empty()) {
    ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
    request.mutable_filter()->set_app_id(app.id());
  }
  return flags.follow ? FollowEvents(flags, client, request) : PrintEvents(flags, client, request);
}

}  // namespace

void AddEvents(CliCommand& root) {
  const auto flags = std::make_shared<EventsFlags>();
  v1::ListEventsRequest& request = flags->request;
  v1::EventFilter& filter = *request.mutable_filter();
  const auto read_last = [&request](const std::string& text) {
    ASSIGN_OR_RETURN(const int64_t last, ParseInteger(text, 1, limits::kEvents));
    request.set_last(static_cast<int32_t>(last));
    return absl::OkStatus();
  };
  CliCommand command = root.Add(
      "events", "List what happened to apps, nodes and queues, and who did it",
      {"fairshare events -f --last 20", "fairshare events --type app-preempted --queue research",
       "fairshare events --type node,config -o json"});
  command.Flag("-f,--follow", flags->follow, "Go on with each new event; JSON is then one a line")
      .Option("-n,--last", "N", read_last, "Only the newest N (100000)")
      .Option("--cursor", "CURSOR", *request.mutable_cursor(),
              "Only those after the event with this cursor")
      .Options(
          "--type", "TYPES",
          [&filter](const std::string& text) { return AddEventTypes(text, filter); },
          "Only these, such as app-failed; or all of app, node, queue, config or token")
      .Option("--app", "APP", flags->app, "Only those of this app")
      .Option("-q,--queue", "PATH", *filter.mutable_queue(), "Only those in or below this queue")
      .Option("--node", "NAME", *filter.mutable_node(), "Only those of this node")
      .Option("-u,--user", "NAME", *filter.mutable_user(), "Only this user's apps and actions");
  flags->AddTo(command);
  command.Run([flags] { return Events(*flags); });
}

}  // namespace fairshare
