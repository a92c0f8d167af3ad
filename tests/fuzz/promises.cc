#include "fuzz/promises.h"

#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "api/queries.h"
#include "base/text.h"
#include "scheduler/inspect/audit.h"

namespace fairshare::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

absl::Status CheckFinite(const Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* const field : fields) {
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE && !field->is_repeated()) {
      RETURN_IF_ERROR(Promise(std::isfinite(reflection.GetDouble(message, field)),
                              field->full_name(), " is not finite"));
    }
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) RETURN_IF_ERROR(CheckFinite(reflection.GetMessage(message, field)));
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      RETURN_IF_ERROR(CheckFinite(reflection.GetRepeatedMessage(message, field, i)));
  }
  return absl::OkStatus();
}

template <typename Response, typename... Question>
absl::Status MustAnswer(const CoreView& view, const Question&... question) {
  Response response;
  RETURN_IF_ERROR(Answer(view, question..., response));
  return CheckAnswer(response);
}

absl::Status AskAbout(const CoreView& view, const App& app) {
  const auto about = [&](auto request) {
    request.set_app_id(Number(app.id()));
    return request;
  };
  RETURN_IF_ERROR(MustAnswer<v1::GetAppResponse>(view, about(v1::GetAppRequest()), Viewer()));
  RETURN_IF_ERROR(MustAnswer<v1::ExplainAppResponse>(view, about(v1::ExplainAppRequest())));
  v1::ReadAppEventsRequest events = about(v1::ReadAppEventsRequest());
  events.set_cursor(app.events.forgotten());
  return MustAnswer<v1::ReadAppEventsResponse>(view, events);
}

}  // namespace

absl::Status CheckPrintable(absl::string_view text) {
  for (const absl::string_view line : absl::StrSplit(text, '\n'))
    RETURN_IF_ERROR(Promise(Printable(line) == line, "this is not printable: ", Printable(line)));
  return absl::OkStatus();
}

absl::Status CheckRefusal(const absl::Status& status) {
  RETURN_IF_ERROR(Promise(status.ok() || !status.message().empty(), "a refusal gives no reason"));
  return CheckPrintable(status.message());
}

absl::Status CheckAnswer(const Message& answer) {
  const std::unique_ptr<Message> received(answer.New());
  RETURN_IF_ERROR(Promise(received->ParseFromString(answer.SerializeAsString()),
                          "a client cannot parse the ", answer.GetTypeName()));
  return CheckFinite(answer);
}

absl::Status CheckAudit(const CoreView& view) {
  const std::vector<std::string> problems = Audit(view);
  return Promise(problems.empty(), "the audit failed: ", absl::StrJoin(problems, "; "));
}

bool IsLarge(const CoreView& view) { return view.tree.root().totals.running() > kMostAllocations; }

absl::Status Settle(Scheduler& core, const std::function<absl::Status()>& each_step) {
  constexpr int kMostSteps = 1000;
  for (int step = 0; step < kMostSteps; ++step) {
    const bool settled = core.Schedule();
    RETURN_IF_ERROR(each_step());
    core.ClearChanges();
    if (settled || IsLarge(core.view())) return absl::OkStatus();
  }
  return absl::InternalError("scheduling does not come to rest");
}

absl::Status AskEverything(const CoreView& view) {
  RETURN_IF_ERROR(MustAnswer<v1::GetClusterResponse>(view, v1::GetClusterRequest()));
  RETURN_IF_ERROR(MustAnswer<v1::ListQueuesResponse>(view, v1::ListQueuesRequest()));
  RETURN_IF_ERROR(MustAnswer<v1::ListNodesResponse>(view, v1::ListNodesRequest()));
  RETURN_IF_ERROR(MustAnswer<v1::ListUsersResponse>(view, v1::ListUsersRequest()));
  RETURN_IF_ERROR(MustAnswer<v1::ListUnmetDemandResponse>(view, v1::ListUnmetDemandRequest()));
  for (const auto& [id, app] : view.apps.by_id()) RETURN_IF_ERROR(AskAbout(view, *app));
  return absl::OkStatus();
}

absl::Status CheckWindsDown(Scheduler& core) {
  const CoreView& view = core.view();
  for (const auto& [id, app] : view.apps.by_id()) RETURN_IF_ERROR(core.Cancel(id).status());
  for (const auto& [id, node] : view.nodes.by_id())
    RETURN_IF_ERROR(core.Unregister(node->facts.spec.name));
  RETURN_IF_ERROR(Settle(core, absl::OkStatus));
  RETURN_IF_ERROR(Promise(view.tree.root().totals.demand() == Quantities() &&
                              view.nodes.capacity() == Quantities() &&
                              view.placer.shapes().size() == 0,
                          "something is left of an empty cluster"));
  return CheckAudit(view);
}

}  // namespace fairshare::fuzz
