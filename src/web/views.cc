#include "web/views.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "api/enum_names.h"
#include "api/to_proto.h"
#include "api/usage_rows.h"
#include "base/duration.h"
#include "base/text.h"
#include "server/monitor.h"
#include "server/viewer.h"

namespace fairshare {

std::string ViewCall::SearchText() const {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(request.Argument("q")))
      .substr(0, limits::kNameBytes);
}

absl::StatusOr<uint64_t> ViewCall::Whole(const std::string& argument) const {
  const std::string text = request.Argument(argument);
  uint64_t number = 0;
  if (text.empty() || absl::SimpleAtoi(text, &number)) return number;
  return Invalid(argument, ": ", Quoted(text), " is not a whole number");
}

absl::StatusOr<int> ViewCall::Named(const std::string& argument,
                                    const google::protobuf::EnumDescriptor& type) const {
  const std::string text = request.Argument(argument);
  if (text.empty()) return 0;
  if (const auto* const value = type.FindValueByName(text)) return value->number();
  return Invalid(argument, ": ", Quoted(text), " is no ", type.name());
}

absl::StatusOr<ViewJson> ClusterJson(const ViewCall& call) {
  ASSIGN_OR_RETURN(const auto cluster,
                   AskCore<v1::GetClusterResponse>(call.reading, v1::GetClusterRequest()));
  ViewJson json = ToJsonTree(cluster);
  json["time"] = UnixSeconds(absl::Now());
  ASSIGN_OR_RETURN(const auto bookings,
                   AskCore<v1::ListBookingsResponse>(call.reading, v1::ListBookingsRequest()));
  json.update(ToJsonTree(bookings));
  for (int reason = 1; reason <= v1::EndReason_MAX; ++reason) {
    if (IsFailure(static_cast<v1::EndReason>(reason)))
      json["failure_reasons"].push_back(v1::EndReason_Name(reason));
  }
  return json;
}

absl::StatusOr<ViewJson> EventsJson(const ViewCall& call) {
  v1::ListEventsRequest request;
  v1::EventFilter& filter = *request.mutable_filter();
  ASSIGN_OR_RETURN(const uint64_t last, call.Whole("last"));
  request.set_last(static_cast<int32_t>(std::clamp<uint64_t>(last, 1, limits::kPageSize)));
  ASSIGN_OR_RETURN(const uint64_t app, call.Whole("app"));
  filter.set_app_id(app);
  filter.set_queue(call.request.Argument("queue"));
  filter.set_node(call.request.Argument("node"));
  filter.set_user(call.request.Argument("user"));
  if (const std::string types = call.request.Argument("types"); !types.empty())
    RETURN_IF_ERROR(AddEventTypes(types, filter));
  v1::ListEventsResponse response;
  RETURN_IF_ERROR(call.entrance.monitor.events().Read(
      request, call.caller->role() == v1::ROLE_ADMIN, response));
  return ToJsonTree(response);
}

absl::StatusOr<ViewJson> CallerJson(const ViewCall& call) {
  v1::GetCallerResponse response;
  RETURN_IF_ERROR(call.reading.Once([&](Slice& slice) {
    DescribeCaller(slice.scheduler(), call.entrance.tokens, *call.caller, response);
    return absl::OkStatus();
  }));
  return ToJsonTree(response);
}

absl::StatusOr<ViewJson> UsageJson(const ViewCall& call) {
  v1::ReportUsageRequest request;
  for (const std::string& text : {call.request.Argument("month"), call.request.Argument("queue"),
                                  call.request.Argument("user"), call.request.Argument("by")}) {
    if (!text.empty()) RETURN_IF_ERROR(CheckName("a filter", text));
  }
  request.set_month(call.request.Argument("month"));
  request.set_queue(call.request.Argument("queue"));
  request.set_user(call.request.Argument("user"));
  for (const absl::string_view key :
       absl::StrSplit(call.request.Argument("by"), ',', absl::SkipWhitespace()))
    request.add_by(std::string(absl::StripAsciiWhitespace(key)));
  ASSIGN_OR_RETURN(const v1::UsageReport report,
                   ReportUsage(call.entrance.inbox, call.entrance.archive, request));
  request.clear_by();
  request.add_by("day");
  ASSIGN_OR_RETURN(const v1::UsageReport daily,
                   ReportUsage(call.entrance.inbox, call.entrance.archive, request));
  KindTable kinds;
  RETURN_IF_ERROR(call.reading.Once([&](Slice& slice) {
    kinds = slice.view().kinds;
    return absl::OkStatus();
  }));
  ViewJson json = ToJsonTree(report);
  json["days"] = ToJsonTree(daily)["usage"];
  json["rows"] = UsageRows(report, kinds, /*for_csv=*/false);
  json["csv"] = ToCsv(UsageRows(report, kinds, /*for_csv=*/true), report.by_size());
  return json;
}

absl::StatusOr<ViewJson> EndedAppsJson(const ViewCall& call) {
  constexpr int kEndedPerPage = 50;
  v1::ListHistoryRequest request;
  request.set_page_size(kEndedPerPage);
  request.set_page_token(call.request.Argument("page"));
  request.set_queue(call.request.Argument("queue"));
  request.set_user(call.request.Argument("user"));
  request.set_name(call.request.Argument("name"));
  ASSIGN_OR_RETURN(const int state, call.Named("state", *v1::AppState_descriptor()));
  if (state != 0) request.add_states(static_cast<v1::AppState>(state));
  v1::ListHistoryResponse response;
  RETURN_IF_ERROR(call.entrance.archive.Read([&](Database& history, absl::Time /*complete_since*/) {
    return ListEndedApps(history, request, response);
  }));
  ViewJson json = ToJsonTree(response);
  json["next_page"] = response.next_page_token();
  return json;
}

}  // namespace fairshare
