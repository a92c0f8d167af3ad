#include "server/log_calls.h"

#include "store/history/lookups.h"

namespace fairshare {

namespace {

// It is finished by the relay, unless it is refused.
class LogTask final : public Task, public std::enable_shared_from_this<LogTask> {
 public:
  LogTask(Entrance entrance, Heartbeats& heartbeats, std::shared_ptr<Credential> caller,
          v1::ReadLogsRequest request, std::shared_ptr<LogCall> call)
      : entrance_(entrance),
        heartbeats_(heartbeats),
        caller_(std::move(caller)),
        request_(std::move(request)),
        call_(std::move(call)) {}

  void Answer(Scheduler& scheduler) override { status_ = Ask({scheduler, *caller_}); }

  void Send() override {
    if (!status_.ok()) {
      call_->Fail(status_);
    } else if (std::exchange(needs_history_, false)) {
      const auto self = shared_from_this();
      entrance_.archive.Post(
          &caller_->allowance(/*as_node=*/false),
          [self](Database& history, absl::Time /*complete_since*/) {
            return self->Recall(history);
          },
          [self](const absl::Status& status) {
            status.ok() ? self->entrance_.inbox.Post(Lane::kClients, self) : self->Fail(status);
          });
    }
  }

  void Fail(const absl::Status& status) override { call_->Fail(status); }

 private:
  absl::Status NoSuchAllocation() const {
    return NotFound("app ", request_.app_id(), " has no allocation ", request_.allocation_id());
  }

  absl::Status CheckOwner() const {
    if (user_ == caller_->name() || caller_->ActsForOthers() || caller_->app())
      return absl::OkStatus();
    return absl::PermissionDeniedError(
        absl::StrCat("user ", Quoted(caller_->name()), " may not read the output of app ",
                     request_.app_id(), ", which belongs to ", Quoted(user_)));
  }

  absl::Status Ask(Call call) {
    const CoreView& view = call.view();
    RETURN_IF_ERROR(CheckAppToken(call));
    if (request_.stdout_offset() < 0 || request_.stderr_offset() < 0 || request_.tail_lines() < 0)
      return Invalid("an offset is negative");
    if (const App* const app = view.apps.Find(AppId{request_.app_id()})) {
      user_ = app->facts.settings.user;
      RETURN_IF_ERROR(CheckOwner());
    }
    if (const Allocation* const allocation =
            view.allocations.Find(AllocationId{request_.allocation_id()})) {
      if (Number(allocation->facts.app) != request_.app_id()) return NoSuchAllocation();
      if (allocation->request->spec.command == nullptr)
        return NotFound("allocation ", request_.allocation_id(),
                        " has no command, and so no output");
      node_ = allocation->node->facts.spec.name;
    }
    needs_history_ = node_.empty();
    if (needs_history_) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Node* const node, view.nodes.Require(node_));
    return heartbeats_.AskForLogs(view, *node, user_, request_, call_);
  }

  absl::Status Recall(Database& history) {
    if (user_.empty()) {
      ASSIGN_OR_RETURN(const v1::GetAppResponse whole, FindEndedApp(history, request_.app_id()));
      user_ = whole.app().user();
      RETURN_IF_ERROR(CheckOwner());
    }
    RETURN_IF_ERROR(VisitEndedAllocations(history, request_.app_id(), request_.allocation_id(),
                                          [&](const v1::Allocation& ended) {
                                            if (ended.id() == request_.allocation_id())
                                              node_ = ended.node();
                                            return false;
                                          }));
    return node_.empty() ? NoSuchAllocation() : absl::OkStatus();
  }

  Entrance entrance_;
  Heartbeats& heartbeats_;
  std::shared_ptr<Credential> caller_;
  const v1::ReadLogsRequest request_;
  std::shared_ptr<LogCall> call_;
  std::string user_;
  std::string node_;
  bool needs_history_ = false;
  absl::Status status_;
};

}  // namespace

UnaryReactor* StartReadingLogs(Entrance entrance, Heartbeats& heartbeats, Context& context,
                               const v1::ReadLogsRequest& request, v1::ReadLogsResponse& response) {
  UnaryReactor* const reactor = context.DefaultReactor();
  const auto call = std::make_shared<LogCall>(*reactor, response);
  absl::StatusOr<std::shared_ptr<Credential>> caller =
      entrance.gate.Admit(context, Access::kChangeApps, 1, &request);
  if (caller.ok()) {
    entrance.inbox.Post(
        Lane::kClients,
        std::make_shared<LogTask>(entrance, heartbeats, *std::move(caller), request, call));
  } else {
    call->Fail(caller.status());
  }
  return reactor;
}

}  // namespace fairshare
