// Sequences of API calls, through the API's conversions onto a real core, with restarts between.
#include "api/orders.h"
#include "api/queries.h"
#include "api/specs.h"
#include "api/to_proto.h"
#include "base/duration.h"
#include "fairshare/v1/admin_service.pb.h"
#include "fuzz/cluster.h"
#include "fuzz/lines.h"
#include "fuzz/promises.h"
#include "fuzz/targets.h"

namespace fairshare::fuzz {
namespace {

absl::StatusOr<const App*> Apply(Scheduler& core, const v1::SubmitAppRequest& request) {
  ASSIGN_OR_RETURN(AppSpec spec, FromProto(request));
  if (spec.settings.user.empty()) spec.settings.user = "ana";
  return core.Submit(std::move(spec));
}
absl::StatusOr<const App*> Apply(Scheduler& core, const v1::UpdateAppRequest& request) {
  ASSIGN_OR_RETURN(AppUpdate update, FromProto(request));
  return core.Update(std::move(update));
}
absl::StatusOr<const App*> Apply(Scheduler& core, const v1::MoveAppRequest& request) {
  return core.Move(AppId{request.app_id()}, request.queue());
}
absl::StatusOr<const App*> Apply(Scheduler& core, const v1::AttachAppRequest& request) {
  return core.Attach(AppId{request.app_id()}, request.retry_key());
}
absl::StatusOr<const App*> Apply(Scheduler& core, const v1::CloseAppRequest& request) {
  return core.Close(AppId{request.app_id()}, request.epoch());
}
absl::StatusOr<const App*> Apply(Scheduler& core, const v1::CancelAppRequest& request) {
  return core.Cancel(AppId{request.app_id()});
}
absl::StatusOr<const App*> Apply(Scheduler& core, const v1::CancelIndexesRequest& request) {
  return core.Cancel(AppId{request.app_id()}, request.request(),
                     {request.indexes().begin(), request.indexes().end()});
}
absl::Status Apply(Scheduler& core, const v1::RegisterNodesRequest& request) {
  std::vector<Registration> nodes;
  for (const v1::NodeRegistration& node : request.nodes()) nodes.push_back(FromProto(node));
  return core.Register(std::move(nodes));
}
absl::Status Apply(Scheduler& core, const v1::HeartbeatRequest& request) {
  ASSIGN_OR_RETURN(Node* const node, core.view().nodes.Require(request.node()));
  for (const uint64_t id : request.protected_()) core.Protect(*node, AllocationId{id});
  std::vector<Exit> exits;
  FromProto(request.exits(), exits);
  RETURN_IF_ERROR(
      core.Beat(*node, {request.sequence(), AllocationId{request.order_cursor()}, exits}));
  Orders orders;
  RepeatOrders(*node);
  TakeOrders(core.view().allocations, *node, orders);
  v1::HeartbeatResponse response;
  response = DescribeOrders(core.view(), *node, orders);
  return absl::OkStatus();
}
absl::Status Apply(Scheduler& core, const v1::UnregisterNodeRequest& request) {
  return core.Unregister(request.node());
}
absl::StatusOr<const Node*> Apply(Scheduler& core, const v1::DrainNodeRequest& request) {
  Drain drain{.reason = request.reason()};
  if (request.has_deadline_seconds()) {
    ASSIGN_OR_RETURN(const absl::Duration wait, DurationFromSeconds(request.deadline_seconds()));
    drain.deadline = core.view().now + wait;
  }
  return core.Drain(request.node(), std::move(drain));
}
absl::StatusOr<const Node*> Apply(Scheduler& core, const v1::UndrainNodeRequest& request) {
  return core.Undrain(request.node());
}
absl::Status Apply(Scheduler& core, const v1::RemoveNodeRequest& request) {
  return core.Remove(request.node(), request.force());
}

absl::StatusOr<const App*> Apply(Scheduler& core, const v1::RequeueAppRequest& request) {
  return core.Requeue(AppId{request.app_id()},
                      {request.indexes().begin(), request.indexes().end()});
}

absl::StatusOr<const Booking*> Apply(Scheduler& core, const v1::AddBookingRequest& request) {
  ASSIGN_OR_RETURN(Booking booking, FromProto(request.booking()));
  return core.Book(std::move(booking));
}

absl::Status Apply(Scheduler& core, const v1::RemoveBookingRequest& request) {
  return core.Unbook(request.name());
}

absl::Status OutcomeOf(const absl::Status& status) { return status; }
absl::Status OutcomeOf(const auto& result) { return result.status(); }

size_t CountChanges(const Changes& changes) {
  return changes.apps.size() + changes.requests.size() + changes.request_specs.size() +
         changes.reruns.size() + changes.nodes.size() + changes.allocations.size();
}

struct Action {
  Word word;
  std::function<absl::Status(Cluster&, const Line&)> run;
};

template <typename Request>
Action Mutation(const char* name) {
  return {WordFor<Request>(name), [](Cluster& cluster, const Line& line) {
            const size_t before = CountChanges(cluster.view().changes);
            const absl::Status status =
                OutcomeOf(Apply(cluster.core(), static_cast<const Request&>(*line.message)));
            RETURN_IF_ERROR(Promise(status.ok() || CountChanges(cluster.view().changes) == before,
                                    "it changed something, and was refused: ", status.message()));
            return CheckRefusal(status);
          }};
}

template <typename Request, typename Response, typename... Who>
Action Question(const char* name, const Who&... viewer) {
  return {WordFor<Request>(name), [=](Cluster& cluster, const Line& line) {
            // The daemon answers only after it has scheduled.
            RETURN_IF_ERROR(cluster.Step());
            Response response;
            const absl::Status status = Answer(
                cluster.view(), static_cast<const Request&>(*line.message), viewer..., response);
            return status.ok() ? CheckAnswer(response) : CheckRefusal(status);
          }};
}

absl::Status Wait(Cluster& cluster, const Line& line) {
  constexpr uint64_t kMostSeconds = 1'000'000;
  RETURN_IF_ERROR(cluster.Step());
  cluster.core().AdvanceTo(cluster.view().now + absl::Seconds(line.numbers[0] % kMostSeconds));
  return absl::OkStatus();
}

const std::vector<Action>& Actions() {
  static const std::vector<Action> kActions = {
      Mutation<v1::SubmitAppRequest>("SubmitApp"),
      Mutation<v1::UpdateAppRequest>("UpdateApp"),
      Mutation<v1::MoveAppRequest>("MoveApp"),
      Mutation<v1::AttachAppRequest>("AttachApp"),
      Mutation<v1::CloseAppRequest>("CloseApp"),
      Mutation<v1::CancelAppRequest>("CancelApp"),
      Mutation<v1::CancelIndexesRequest>("CancelIndexes"),
      Mutation<v1::RegisterNodesRequest>("RegisterNodes"),
      Mutation<v1::HeartbeatRequest>("Heartbeat"),
      Mutation<v1::UnregisterNodeRequest>("UnregisterNode"),
      Mutation<v1::DrainNodeRequest>("DrainNode"),
      Mutation<v1::UndrainNodeRequest>("UndrainNode"),
      Mutation<v1::RemoveNodeRequest>("RemoveNode"),
      Mutation<v1::RequeueAppRequest>("RequeueApp"),
      Mutation<v1::AddBookingRequest>("AddBooking"),
      Mutation<v1::RemoveBookingRequest>("RemoveBooking"),
      Question<v1::ListBookingsRequest, v1::ListBookingsResponse>("ListBookings"),
      Question<v1::GetAppRequest, v1::GetAppResponse>("GetApp", Viewer{"ana"}),
      Question<v1::ListQueuesRequest, v1::ListQueuesResponse>("ListQueues"),
      Question<v1::ListAppsRequest, v1::ListAppsResponse>("ListApps"),
      Question<v1::ListAllocationsRequest, v1::ListAllocationsResponse>("ListAllocations"),
      Question<v1::ListNodesRequest, v1::ListNodesResponse>("ListNodes"),
      Question<v1::ListUsersRequest, v1::ListUsersResponse>("ListUsers"),
      Question<v1::ListUnmetDemandRequest, v1::ListUnmetDemandResponse>("ListUnmetDemand"),
      Question<v1::ReadAppEventsRequest, v1::ReadAppEventsResponse>("ReadAppEvents"),
      Question<v1::ExplainAppRequest, v1::ExplainAppResponse>("ExplainApp"),
      {{"Wait", nullptr, 1}, Wait},
      {{"Reload", nullptr, 1},
       [](Cluster& cluster, const Line& line) { return cluster.Reload(line.numbers[0]); }},
      {{"Obey", nullptr, 1},
       [](Cluster& cluster, const Line& line) { return cluster.Obey(line.numbers[0]); }},
      {{"Finish", nullptr, 2},
       [](Cluster& cluster, const Line& line) {
         return cluster.Finish(line.numbers[0], static_cast<int32_t>(line.numbers[1] % 2));
       }},
      {{"Restart"}, [](Cluster& cluster, const Line& /*line*/) { return cluster.Restart(); }},
      // The calls before and after it are in one batch.
      {{"And"}, nullptr}};
  return kActions;
}

}  // namespace

const std::vector<Word>& CallWords() {
  static const std::vector<Word> kWords = [] {
    std::vector<Word> words(Actions().size());
    std::ranges::transform(Actions(), words.begin(), &Action::word);
    return words;
  }();
  return kWords;
}

absl::Status TryCalls(const std::string& input) {
  const absl::StatusOr<std::vector<Line>> lines = ParseLines(CallWords(), input);
  if (!lines.ok()) return absl::OkStatus();
  Cluster cluster;
  for (auto line = lines->begin(); line != lines->end(); ++line) {
    if (!Actions()[line->place].run) continue;
    absl::Status status = Actions()[line->place].run(cluster, *line);
    if (status.ok() && (line + 1 == lines->end() || Actions()[line[1].place].run))
      status = cluster.Step();
    if (!status.ok()) return Within(line->Text(), status);
    if (IsLarge(cluster.view())) return absl::OkStatus();
  }
  RETURN_IF_ERROR(cluster.Step());
  if (IsLarge(cluster.view())) return absl::OkStatus();
  cluster.core().RenewShares();
  RETURN_IF_ERROR(AskEverything(cluster.view()));
  RETURN_IF_ERROR(cluster.Restart());
  RETURN_IF_ERROR(cluster.Step());
  return CheckWindsDown(cluster.core());
}

}  // namespace fairshare::fuzz
