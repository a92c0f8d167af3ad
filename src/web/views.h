// What the page asks for under /api/. Each view is JSON around the API's own messages. They are
// no public interface: the page and these change together.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "api/documents.h"
#include "api/queries.h"
#include "server/answers.h"
#include "server/event_feed.h"
#include "server/services.h"
#include "web/http_server.h"
#include "web/queue_history.h"

namespace fairshare {

using ViewJson = nlohmann::ordered_json;

// All that a view may use. Its answer is shared with others who send the same request and have the
// same `viewer`, which is blank unless the view asks for it.
struct ViewCall {
  // The argument "q", ready for HasWithin.
  std::string SearchText() const;
  // 0 if the argument is not given.
  absl::StatusOr<uint64_t> Whole(const std::string& argument) const;
  // The value of the enum that the argument names, or 0 if it is not given.
  absl::StatusOr<int> Named(const std::string& argument,
                            const google::protobuf::EnumDescriptor& type) const;

  const HttpRequest& request;
  Reading& reading;
  CensusTaker& census;
  QueueHistory& history;
  Entrance entrance;
  Viewer viewer;
  const Credential* caller = nullptr;  // Null unless the view asks for it.
};

// The API's answer to a query that goes on in history.
template <typename Response, typename Request>
absl::StatusOr<Response> AskWithHistory(const ViewCall& call, const Request& request) {
  Response response;
  HistoryRead sequel;
  RETURN_IF_ERROR(call.reading.Once([&](Slice& slice) {
    ASSIGN_OR_RETURN(sequel, Begin(slice.view(), request, call.viewer, response));
    return absl::OkStatus();
  }));
  if (sequel) RETURN_IF_ERROR(call.entrance.archive.Read(sequel));
  return response;
}

// The API's answer to one of its queries.
template <typename Response, typename... Question>
absl::StatusOr<Response> AskCore(Reading& reading, const Question&... question) {
  Response response;
  RETURN_IF_ERROR(
      reading.Once([&](Slice& slice) { return Answer(slice.view(), question..., response); }));
  return response;
}

absl::StatusOr<ViewJson> ClusterJson(const ViewCall& call);
absl::StatusOr<ViewJson> EventsJson(const ViewCall& call);
absl::StatusOr<ViewJson> CallerJson(const ViewCall& call);
absl::StatusOr<ViewJson> UsageJson(const ViewCall& call);
absl::StatusOr<ViewJson> EndedAppsJson(const ViewCall& call);
// The visible rows of the tree below `top`, or the queues that match `q`.
absl::StatusOr<ViewJson> TreeJson(const ViewCall& call);
// The leaves that are furthest under and over their shares, and the largest that have theirs.
absl::StatusOr<ViewJson> StandingJson(const ViewCall& call);
// One queue's history and users.
absl::StatusOr<ViewJson> QueueJson(const ViewCall& call);
absl::StatusOr<ViewJson> AppsJson(const ViewCall& call);
absl::StatusOr<ViewJson> AppJson(const ViewCall& call);
absl::StatusOr<ViewJson> NodesJson(const ViewCall& call);
absl::StatusOr<ViewJson> NodeJson(const ViewCall& call);

}  // namespace fairshare
