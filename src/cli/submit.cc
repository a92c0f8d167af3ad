#include <filesystem>
#include <iostream>

#include "absl/strings/str_split.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"

namespace fairshare {
namespace {

struct SubmitFlags : QueryFlags {
  std::optional<std::string> name;
  std::string queue;
  std::string user;
  std::optional<int64_t> count;
  std::optional<int64_t> keep;
  std::string resources;
  std::optional<absl::Duration> time_limit;
  bool driver = false;
  Selector selector;
  Placement placement;
  google::protobuf::Map<std::string, std::string> labels;
  int64_t priority = 0;
  double weight = 1;
  std::string retry_key;
  std::vector<std::string> command;
};

absl::Status AddToSelector(Selector& selector, const std::string& text) {
  google::protobuf::Map<std::string, std::string> terms;
  RETURN_IF_ERROR(IntoLabels(terms)(text));
  for (const auto& [key, values] : terms) {
    for (const absl::string_view value : absl::StrSplit(values, '|'))
      selector[key].emplace_back(value);
  }
  return absl::OkStatus();
}

absl::StatusOr<AppSpec> ToSpec(const SubmitFlags& flags, const KindTable& kinds) {
  const absl::StatusOr<NamedAmounts> resources = kinds.ParseList(flags.resources);
  if (!resources.ok()) return Within("--resources", resources.status());
  RequestSpec request{.mode = flags.keep ? RequestMode::kKeep : RequestMode::kCount,
                      .number = flags.keep.value_or(flags.count.value_or(1)),
                      .resources = *resources,
                      .selector = flags.selector,
                      .time_limit = flags.time_limit,
                      .driver = flags.driver,
                      .placement = flags.placement};
  std::string name = "app";
  if (!flags.command.empty()) {
    request.command = std::make_shared<const Command>(Command{.arguments = flags.command});
    name = std::filesystem::path(flags.command.front()).filename();
  }
  AppSpec app{.settings = {.name = flags.name.value_or(name),
                           .user = flags.user,
                           .retry_key = flags.retry_key.empty() ? UniqueKey() : flags.retry_key,
                           .labels = ToMap(flags.labels),
                           .priority = static_cast<int32_t>(flags.priority),
                           .weight = flags.weight},
              .queue = flags.queue,
              .requests = {std::move(request)}};
  // Protobuf cannot carry text that is not UTF-8, so the daemon would never get to say so.
  RETURN_IF_ERROR(CheckName("the app name", app.settings.name));
  return app;
}

absl::Status Submit(const SubmitFlags& flags) {
  if (flags.count && flags.keep) return WrongUsage("give --count or --keep, not both");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  ASSIGN_OR_RETURN(const AppSpec spec, ToSpec(flags, kinds));
  v1::SubmitAppRequest request;
  ToProto(spec, request);
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::SubmitAppResponse>(request));
  const v1::App& app = response.app();
  std::cerr << "Submitted " << Printable(app.name()) << " to " << Printable(app.queue()) << ": "
            << app.running() << " running, " << app.pending() << " pending"
            << (app.reason().empty() ? "" : " (" + Printable(app.reason()) + ")") << "\n";
  flags.output.Print(app, [&] { return absl::StrCat(app.id(), "\n"); });
  return absl::OkStatus();
}

}  // namespace

void AddSubmit(CliCommand& root) {
  const auto flags = std::make_shared<SubmitFlags>();
  const auto number = [](const std::string& text) {
    return ParseInteger(text, 1, limits::kAllocationsPerRequest);
  };

  const auto as_is = [](const std::string& text) { return absl::StatusOr<std::string>(text); };
  CliCommand command = root.Add(
      "submit", "Submit an app and print its id. A command may follow --",
      {"fairshare submit --queue research --count 8 --resources cpu=4,memory=16Gi,gpu=1",
       "fairshare submit --selector 'model=A100|H100' --resources gpu=8 -- python train.py",
       "fairshare submit --gang --count 4 --same-label rack --resources gpu=8 --time-limit 12h"});
  command
      .Option("-n,--name", "NAME", Into(flags->name, as_is),
              "By default the program's name, else \"app\"")
      .Option("-q,--queue", "PATH", flags->queue,
              "A leaf; by default where the routing rules send it")
      .Option("-c,--count", "K", Into(flags->count, number), "Allocations to run in all (1)")
      .Option("--keep", "K", Into(flags->keep, number),
              "Allocations to hold at a time, replacing those that end")
      .Option("-r,--resources", "R", flags->resources,
              "For each allocation, as in cpu=0.5,memory=8Gi; by default the queue's, or cpu=1")
      .Option("-t,--time-limit", "TIME", Into(flags->time_limit, ParseDuration),
              "Stop each allocation this long after its grant")
      .Flag("--driver", flags->driver, "It only steers other work, so max_driver_share applies")
      .Options(
          "--selector", "K=V|V,...",
          [flags](const std::string& text) { return AddToSelector(flags->selector, text); },
          "Only nodes with these labels")
      .Flag("--gang", flags->placement.gang, "Start all its allocations at once, or none")
      .Option("--same-label", "KEY", flags->placement.same_label,
              "Put a gang on nodes with one value of this label")
      .Flag("--spread", flags->placement.spread, "Use different nodes where there is room")
      .Options(
          "--prefer", "K=V|V,...",
          [flags](const std::string& text) { return AddToSelector(flags->placement.prefer, text); },
          "Try nodes with these labels first")
      .Option("--prefer-for", "TIME", Into(flags->placement.prefer_for, ParseDuration),
              "How long to wait for those before taking any (30s)")
      .Option("--ports", "N",
              Into(flags->placement.ports,
                   [](const std::string& text) {
                     return ParseInteger(text, 0, limits::kPortsPerAllocation);
                   }),
              "Ports for each allocation (0)")
      .Options(
          "--volume", "NAME",
          [flags](const std::string& name) {
            flags->placement.volumes.push_back(name);
            return CheckName("the volume name", name);
          },
          "A volume that the node must have")
      .Options("--labels", "K=V,...", IntoLabels(flags->labels), "Labels for the app")
      .Option("--priority", "N", Into(flags->priority, ParsePriority),
              "Higher goes first within its queue (0)")
      .Option("--weight", "W", Into(flags->weight, ParseNumber),
              "Its claim against other apps in its queue (1)")
      .Option("-u,--user", "NAME", flags->user,
              "Submit for this user; only with an admin or service token")
      .Option("--retry-key", "KEY", flags->retry_key,
              "Submitting again with the same key makes no second app")
      .Trailing(flags->command);
  flags->AddTo(command);
  command.Run([flags] { return Submit(*flags); });
}

}  // namespace fairshare
