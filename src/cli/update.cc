#include "api/specs.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/times.h"
#include "cli/views.h"
#include "client/lookup.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {
namespace {

struct UpdateFlags : QueryFlags {
  std::string app;
  std::string request;
  std::optional<int64_t> priority;
  std::optional<double> weight;
  std::optional<int64_t> count;
  std::optional<absl::Duration> time_limit;
  std::optional<int64_t> max_parallel;
  std::optional<absl::Time> begin;
  std::string resources;
};

// An array whose resources were changed goes on in further requests, which all get the change.
absl::Status Restate(const UpdateFlags& flags, Client& client, const v1::App& app,
                     v1::UpdateAppRequest& update) {
  if (app.epoch() != 0)
    return WrongState("app ", app.id(), " is open, so its own client states its requests");
  ASSIGN_OR_RETURN(const std::vector<v1::Request> parts,
                   FindRequests(client, app.id(), flags.request));
  if (flags.count && parts.size() > 1)
    return WrongState("its resources have been changed, so its count cannot be");
  for (const v1::Request& known : parts) {
    v1::Request& restated = *update.add_requests();
    restated.set_name(known.name());
    if (known.has_keep()) {
      restated.set_keep(flags.count.value_or(known.keep()));
    } else {
      restated.set_count(flags.count.value_or(known.count()));
    }
    if (flags.time_limit) restated.set_time_limit_seconds(absl::ToDoubleSeconds(*flags.time_limit));
    restated.set_max_parallel(flags.max_parallel.value_or(0));
  }
  return absl::OkStatus();
}

absl::Status Update(const UpdateFlags& flags) {
  const bool restates = flags.count || flags.time_limit || flags.max_parallel;
  if (!flags.priority && !flags.weight && !restates && !flags.begin && flags.resources.empty())
    return WrongUsage(
        "give --priority, --weight, --count, --time-limit, --max-parallel, --resources or --begin");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  v1::UpdateAppRequest update;
  update.set_app_id(app.id());
  ASSIGN_OR_RETURN(const NamedAmounts resources, ParseResources(flags.resources, client));
  CopyMap(resources, *update.mutable_resources());
  // They change only by themselves, and first, so that nothing more starts with the old ones.
  if (!resources.empty() && restates) {
    RETURN_IF_ERROR(client.Call<v1::UpdateAppResponse>(update).status());
    update.clear_resources();
  }
  if (flags.priority) update.set_priority(static_cast<int32_t>(*flags.priority));
  if (flags.weight) update.set_weight(*flags.weight);
  if (flags.begin) update.set_begin(UnixSeconds(*flags.begin));
  if (restates) RETURN_IF_ERROR(Restate(flags, client, app, update));
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::UpdateAppResponse>(update));
  flags.output.Print(response.app(), [&] { return AppLine(response.app()); });
  return absl::OkStatus();
}

}  // namespace

void AddUpdate(CliCommand& root) {
  const auto flags = std::make_shared<UpdateFlags>();
  CliCommand command = root.Add("update", "Change an app's priority, size, resources or times",
                                {"fairshare update train --priority 10",
                                 "fairshare update sweep --count 500 --time-limit 2h"});
  command.Argument("APP", flags->app, "Its id or name")
      .Option("--priority", "N", Into(flags->priority, ParsePriority),
              "Higher goes first among your apps in its queue")
      .Option("--weight", "W", Into(flags->weight, ParseNumber),
              "Its claim against your other apps in its queue")
      .Option("-c,--count,--keep", "K",
              Into(flags->count,
                   [](const std::string& text) {
                     return ParseInteger(text, 0, limits::kAllocationsPerRequest);
                   }),
              "The request's new count or keep; lowering it stops nothing")
      .Option("-t,--time-limit", "TIME", Into(flags->time_limit, ParseDuration),
              "For each allocation, from its start; an admin may pass the queue's limit")
      .Option("--max-parallel", "K",
              Into(flags->max_parallel,
                   [](const std::string& text) {
                     return ParseInteger(text, 1, limits::kAllocationsPerRequest);
                   }),
              "The most to run at a time")
      .Option("-r,--resources", "R", flags->resources,
              "New amounts of these kinds, for what has not started")
      .Option("--begin", "WHEN", Into(flags->begin, ParseFutureTime),
              "Start nothing more before this")
      .Option("--request", "NAME", flags->request, "Which request, if there are several");
  flags->AddTo(command);
  command.Run([flags] { return Update(*flags); });
}

}  // namespace fairshare
