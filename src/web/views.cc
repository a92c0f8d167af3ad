#include "web/views.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "api/enum_names.h"
#include "api/to_proto.h"
#include "base/duration.h"
#include "base/text.h"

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
  RETURN_IF_ERROR(call.events.Read(request, call.for_admin, response));
  return ToJsonTree(response);
}

}  // namespace fairshare
