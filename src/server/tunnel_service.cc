// Joins the streams of clients and nodes into tunnels. Only the opening of one passes through the
// loop.
#include "api/client.h"
#include "base/signals.h"
#include "base/steady_clock.h"
#include "fairshare/v1/tunnel_service.grpc.pb.h"
#include "server/events.h"
#include "server/gathering.h"
#include "server/heartbeats.h"
#include "server/stream.h"
#include "server/unary.h"

namespace fairshare {

namespace {

constexpr absl::Duration kLongestOpening = absl::Seconds(15);

// One of a tunnel's two streams. It reads a frame only when the last has left by the other, so a
// slow reader costs the daemon one frame.
class TunnelEnd {
 public:
  virtual ~TunnelEnd() = default;

  virtual void Pass(v1::Frame frame) = 0;
  virtual void ReadNext() = 0;
  virtual void End(const absl::Status& status) = 0;

  // False if this end is over already.
  bool PairWith(const std::shared_ptr<TunnelEnd>& other) {
    const std::lock_guard lock(peer_mutex_);
    peer_ = other;
    return !is_over_;
  }

 protected:
  std::shared_ptr<TunnelEnd> peer(bool is_over = false) {
    const std::lock_guard lock(peer_mutex_);
    is_over_ |= is_over;
    return peer_.lock();
  }

 private:
  std::mutex peer_mutex_;
  std::weak_ptr<TunnelEnd> peer_;
  bool is_over_ = false;
};

template <typename Request, typename Response>
class TunnelStream final : public Stream<grpc::ServerBidiReactor<Request, Response>, Response>,
                           public TunnelEnd,
                           public std::enable_shared_from_this<TunnelStream<Request, Response>> {
 public:
  using OnFirst = std::function<void(const std::shared_ptr<TunnelStream>&, const Request&)>;

  explicit TunnelStream(const Inbox& inbox) : inbox_(inbox) {}

  void Start(absl::StatusOr<StreamPass> pass, OnFirst on_first) {
    on_first_ = std::move(on_first);
    if (this->Begin(this->shared_from_this(), std::move(pass))) ReadNext();
  }

  void Pass(v1::Frame frame) override {
    std::vector<Response> responses(1);
    responses[0].mutable_frame()->Swap(&frame);
    this->Write(std::move(responses), /*then_flushed=*/true);
  }

  void ReadNext() override {
    this->IfOpen([&] { this->StartRead(&request_); });
  }

  void End(const absl::Status& status) override { this->Close(status); }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) {
      End(inbox_.status());
    } else if (!this->StillAllowed()) {
      return;
    } else if (on_first_) {
      std::exchange(on_first_, nullptr)(this->shared_from_this(), request_);
    } else if (const std::shared_ptr<TunnelEnd> other = peer()) {
      other->Pass(std::move(*request_.mutable_frame()));
    }
  }

  void OnFlushed() override {
    if (const std::shared_ptr<TunnelEnd> other = peer()) other->ReadNext();
  }

  // The other end must know whether its peer has left or the daemon is going.
  void OnOver() override {
    if (const std::shared_ptr<TunnelEnd> other = peer(/*is_over=*/true))
      other->End(inbox_.status());
  }

  const Inbox& inbox_;
  OnFirst on_first_;
  Request request_;
};

using ClientEnd = TunnelStream<v1::ConnectRequest, v1::ConnectResponse>;
using NodeEnd = TunnelStream<v1::AnswerRequest, v1::AnswerResponse>;

absl::Status CheckPurpose(const v1::Opening& opening) {
  if (opening.purpose_case() == v1::Opening::PURPOSE_NOT_SET)
    return Invalid("give join, exec, port or signal");
  if (opening.ByteSizeLong() > limits::kCommandBytes)
    return Invalid("the opening is above the limit of 1 MiB");
  if (opening.has_exec() && opening.exec().arguments().empty())
    return Invalid("exec has no arguments");
  if (opening.has_exec()) RETURN_IF_ERROR(CheckName("the key", opening.exec().key()));
  if (opening.has_port() && (opening.port() < 1 || opening.port() > limits::kHighestPort))
    return Invalid(opening.port(), " is not a port");
  if (opening.has_signal() &&
      (opening.signal().number() < 1 || opening.signal().number() > kHighestSignal))
    return Invalid(opening.signal().number(), " is not a signal");
  return absl::OkStatus();
}

absl::StatusOr<const Node*> NodeToReach(Call call, const v1::Opening& opening) {
  const Credential& caller = call.caller;
  RETURN_IF_ERROR(CheckAppToken(call));
  ASSIGN_OR_RETURN(const App* const app, call.view().apps.Require(AppId{opening.app_id()}));
  const std::string& owner = app->facts.settings.user;
  const bool is_own = caller.app() ? caller.app()->id == opening.app_id() : caller.name() == owner;
  if (!is_own && caller.role() != v1::ROLE_ADMIN)
    return absl::PermissionDeniedError(
        absl::StrCat("only ", Quoted(owner), " and admins may reach into app ", opening.app_id()));
  RETURN_IF_ERROR(CheckPurpose(opening));
  const Allocation* const allocation =
      call.view().allocations.Find(AllocationId{opening.allocation_id()});
  if (allocation == nullptr || allocation->facts.app != app->id())
    return NotFound("app ", opening.app_id(), " has no allocation ", opening.allocation_id());
  if (allocation->facts.state == AllocationState::kEnded)
    return WrongState("allocation ", opening.allocation_id(), " has ended");
  if (allocation->request->spec.command == nullptr || allocation->request->spec.command->external)
    return WrongState("app ", opening.app_id(), " has no command that an agent runs");
  return allocation->node;
}

class TunnelService final : public v1::TunnelService::CallbackService, public Pusher {
 public:
  TunnelService(Entrance entrance, Heartbeats& heartbeats)
      : entrance_(entrance), heartbeats_(heartbeats) {}

  grpc::ServerBidiReactor<v1::ConnectRequest, v1::ConnectResponse>* Connect(
      Context* context) override {
    const auto end = std::make_shared<ClientEnd>(entrance_.inbox);
    absl::StatusOr<StreamPass> pass = entrance_.gate.AdmitStream(*context, Access::kAnyRole);
    if (pass.ok() &&
        (pass->caller->role() == v1::ROLE_NODE || pass->caller->role() == v1::ROLE_READ_ONLY))
      pass = absl::PermissionDeniedError("only an app's user and admins may reach into it");
    end->Start(std::move(pass),
               [this](const std::shared_ptr<ClientEnd>& client, const v1::ConnectRequest& first) {
                 entrance_.inbox.Post(
                     Lane::kStreams, std::make_shared<OpeningTask>(*this, client, first.opening()));
               });
    return end.get();
  }

  grpc::ServerBidiReactor<v1::AnswerRequest, v1::AnswerResponse>* Answer(
      Context* context) override {
    const auto end = std::make_shared<NodeEnd>(entrance_.inbox);
    end->Start(entrance_.gate.AdmitStream(*context, Access::kNodes),
               [this](const std::shared_ptr<NodeEnd>& node, const v1::AnswerRequest& first) {
                 Pair(node, first.id());
               });
    return end.get();
  }

  UnaryReactor* Gather(Context* context, const v1::GatherRequest* request,
                       v1::GatherResponse* response) override {
    UnaryReactor* const reactor = context->DefaultReactor();
    const auto done = [reactor](const absl::Status& status) { reactor->Finish(ToGrpc(status)); };
    const absl::StatusOr<std::shared_ptr<Credential>> caller =
        entrance_.gate.Admit(*context, Access::kChangeApps, 1, request);
    absl::Status status = caller.status();
    if (status.ok() && !(*caller)->app())
      status = absl::PermissionDeniedError("only an app's own token may gather");
    status.Update(entrance_.inbox.status());
    if (status.ok()) {
      gathering_.Add((*caller)->app()->owner, *request, *response, done);
    } else {
      done(status);
    }
    return reactor;
  }

  void Push(const CoreView& /*view*/, Outbox& /*outbox*/) override {
    const absl::Time now = SteadyNow();
    gathering_.Expire(now);
    GiveUp(now,
           absl::UnavailableError(
               "the daemon got no answer from the node; its agent may be of an older release"));
  }

  void Drop(const absl::Status& status) override {
    gathering_.Close();
    GiveUp(absl::InfiniteFuture(), status);
  }

 private:
  struct Unanswered {
    std::shared_ptr<ClientEnd> client;
    std::string node;
    absl::Time until;
  };

  class OpeningTask final : public Task {
   public:
    OpeningTask(TunnelService& service, std::shared_ptr<ClientEnd> client, v1::Opening opening)
        : service_(service), client_(std::move(client)), opening_(std::move(opening)) {}

    void Answer(Scheduler& scheduler) override {
      status_ = service_.Order({scheduler, *client_->caller()}, client_, opening_);
    }
    void Send() override {
      if (!status_.ok()) Fail(status_);
    }
    void Fail(const absl::Status& status) override { client_->End(status); }

   private:
    TunnelService& service_;
    std::shared_ptr<ClientEnd> client_;
    v1::Opening opening_;
    absl::Status status_;
  };

  absl::Status Order(Call call, const std::shared_ptr<ClientEnd>& client,
                     const v1::Opening& opening) {
    ASSIGN_OR_RETURN(const Node* const node, NodeToReach(call, opening));
    v1::TunnelOrder order;
    order.set_id(absl::StrCat(run_, "-", ++last_id_));
    *order.mutable_opening() = opening;
    RETURN_IF_ERROR(heartbeats_.OrderTunnel(*node, order));
    const App& app = *call.view().apps.Find(AppId{opening.app_id()});
    if (!call.caller.app() && call.caller.name() != app.facts.settings.user)
      entrance_.monitor.Note(
          EventOf(app, v1::EVENT_TYPE_APP_UPDATED, "was entered on " + node->facts.spec.name),
          call.caller.name());
    const std::lock_guard lock(mutex_);
    unanswered_[order.id()] = {client, node->facts.spec.name, SteadyNow() + kLongestOpening};
    return absl::OkStatus();
  }

  void Pair(const std::shared_ptr<NodeEnd>& node, const std::string& id) {
    std::unique_lock lock(mutex_);
    const auto found = unanswered_.find(id);
    if (found == unanswered_.end() || !node->caller()->CheckSpeaksFor(found->second.node).ok()) {
      node->End(NotFound("nobody waits at that tunnel"));
      return;
    }
    const std::shared_ptr<ClientEnd> client = unanswered_.extract(found).mapped().client;
    lock.unlock();
    const bool both_last = node->PairWith(client) && client->PairWith(node);
    for (TunnelEnd* const end : std::initializer_list<TunnelEnd*>{node.get(), client.get()})
      both_last ? end->ReadNext() : end->End(absl::CancelledError());
  }

  void GiveUp(absl::Time now, const absl::Status& status) {
    const std::lock_guard lock(mutex_);
    std::erase_if(unanswered_, [&](const auto& entry) {
      if (entry.second.until <= now) entry.second.client->End(status);
      return entry.second.until <= now;
    });
  }

  Entrance entrance_;
  Heartbeats& heartbeats_;
  Gathering gathering_;
  const std::string run_ = UniqueKey();
  uint64_t last_id_ = 0;
  std::mutex mutex_;
  std::map<std::string, Unanswered> unanswered_;
};

}  // namespace

Endpoint MakeTunnelService(Entrance entrance, Heartbeats& heartbeats) {
  const auto service = std::make_shared<TunnelService>(entrance, heartbeats);
  return {.service = service, .pusher = service.get()};
}

}  // namespace fairshare
