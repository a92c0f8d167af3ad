#include "server/heartbeats.h"

#include "absl/container/flat_hash_set.h"
#include "api/orders.h"
#include "api/specs.h"
#include "server/stream.h"

namespace fairshare {

// It reads the next request only when the answer to the last has left, so a node that stops
// reading falls silent instead of filling the daemon's memory.
class Heartbeats::NodeStream final : public Stream<Reactor, v1::StreamHeartbeatsResponse>,
                                     public std::enable_shared_from_this<NodeStream> {
 public:
  explicit NodeStream(Heartbeats& owner) : owner_(owner) {}

  void Start(absl::StatusOr<StreamPass> pass) {
    if (Begin(shared_from_this(), std::move(pass))) OnFlushed();
  }

  const v1::StreamHeartbeatsRequest& request() const { return request_; }

  // Only the loop touches these.
  uint64_t answered = 0;
  absl::flat_hash_set<NodeId> nodes;
  std::shared_ptr<Responses> push;

 private:
  void OnReadDone(bool ok) override;
  void OnFlushed() override {
    IfOpen([&] { StartRead(&request_); });
  }
  void OnOver() override {
    PostChore(owner_.inbox_, [self = shared_from_this()](Scheduler& scheduler) {
      for (const NodeId node : self->nodes) {
        const auto bound = self->owner_.streams_.find(node);
        if (bound == self->owner_.streams_.end() || bound->second != self) continue;
        self->owner_.streams_.erase(bound);
        self->owner_.logs_.GiveUpOn(node);
        if (Node* const gone = scheduler.view().nodes.Find(node)) scheduler.Disconnect(*gone);
      }
    });
  }

  Heartbeats& owner_;
  v1::StreamHeartbeatsRequest request_;
};

// Orders for one stream, split into messages that a client with default limits can take.
class Heartbeats::Responses final : public Delivery {
 public:
  Responses(std::shared_ptr<NodeStream> stream, bool is_answer)
      : stream_(std::move(stream)), is_answer_(is_answer) {}

  void AddOrders(const CoreView& view, Node& node, Heartbeats& owner) {
    Orders& orders = owner.orders_;
    do {
      TakeOrders(view.allocations, node, orders);
      if (orders.empty() && !node.must_register) return;
      Add(owner.Encode(view, node));
    } while (orders.more);
  }

  void AddRefusal(const std::string& node, const absl::Status& status, bool resync) {
    v1::HeartbeatResponse response;
    response.set_node(node);
    response.set_error(std::string(status.message()));
    response.set_resync(resync);
    Add(response.SerializeAsString());
  }

  void Seal(uint64_t term) {
    if (is_answer_ && messages_.empty()) messages_.emplace_back();
    for (v1::StreamHeartbeatsResponse& message : messages_) {
      message.set_answered(stream_->answered);
      message.set_term(term);
    }
    if (is_answer_) messages_.back().set_answered(++stream_->answered);
  }

  void Send() override {
    if (!messages_.empty()) stream_->Write(std::move(messages_), is_answer_);
  }
  void Fail(const absl::Status& status) override { stream_->Close(status); }

  // A tree of messages for each grant, built here and freed on another thread, costs more than the
  // grant. So each entry of `nodes` is encoded at once and carried as bytes, which is the same on
  // the wire.
  void Add(const std::string& encoded) {
    if (messages_.empty() || bytes_ > limits::kPageBytes) {
      messages_.emplace_back();
      bytes_ = 0;
    }
    v1::StreamHeartbeatsResponse::GetReflection()
        ->MutableUnknownFields(&messages_.back())
        ->AddLengthDelimited(v1::StreamHeartbeatsResponse::kNodesFieldNumber, encoded);
    bytes_ += encoded.size();
  }

 private:
  std::shared_ptr<NodeStream> stream_;
  bool is_answer_;
  std::vector<v1::StreamHeartbeatsResponse> messages_;
  size_t bytes_ = 0;
};

// One request of a stream.
class Heartbeats::Beats final : public Task {
 public:
  Beats(Heartbeats& owner, const std::shared_ptr<NodeStream>& stream)
      : owner_(owner), stream_(stream), answer_(stream, /*is_answer=*/true) {}

  void Apply(Scheduler& scheduler) override {
    const auto& heartbeats = stream_->request().heartbeats();
    nodes_.reserve(heartbeats.size());
    for (const v1::HeartbeatRequest& heartbeat : heartbeats) {
      const absl::StatusOr<Node*> node = owner_.Apply(scheduler, *stream_->caller(), heartbeat);
      if (node.ok()) {
        nodes_.push_back(*node);
      } else {
        answer_.AddRefusal(heartbeat.node(), node.status(), absl::IsNotFound(node.status()));
      }
    }
  }

  void Answer(Scheduler& scheduler) override {
    for (Node* const node : nodes_) {
      std::shared_ptr<NodeStream>& bound = owner_.streams_[node->id()];
      if (bound != stream_) {
        // What was sent elsewhere may never have arrived.
        RepeatOrders(*node);
        bound = stream_;
        stream_->nodes.insert(node->id());
      }
      answer_.AddOrders(scheduler.view(), *node, owner_);
    }
    answer_.Seal(owner_.term_);
  }

  void Send() override { answer_.Send(); }
  void Fail(const absl::Status& status) override { answer_.Fail(status); }

 private:
  Heartbeats& owner_;
  std::shared_ptr<NodeStream> stream_;
  std::vector<Node*> nodes_;
  Responses answer_;
};

void Heartbeats::NodeStream::OnReadDone(bool ok) {
  constexpr int kBeatsPerCall = 100;
  if (!ok) {
    Close(absl::OkStatus());
  } else if (request_.heartbeats_size() > limits::kNodesPerMessage) {
    Close(Invalid("the message has more than the limit of ", limits::kNodesPerMessage,
                  " heartbeats"));
  } else if (MayTake(1 + request_.heartbeats_size() / kBeatsPerCall)) {
    owner_.inbox_.Post(Lane::kStreams, std::make_shared<Beats>(owner_, shared_from_this()),
                       1 + request_.heartbeats_size());
  }
}

Heartbeats::Reactor* Heartbeats::Open(absl::StatusOr<StreamPass> pass) {
  const auto stream = std::make_shared<NodeStream>(*this);
  stream->Start(std::move(pass));
  return stream.get();
}

absl::StatusOr<Node*> Heartbeats::Apply(Scheduler& scheduler, const Credential& caller,
                                        const v1::HeartbeatRequest& request) {
  RETURN_IF_ERROR(caller.CheckSpeaksFor(request.node()));
  ASSIGN_OR_RETURN(Node* const node, scheduler.view().nodes.Require(request.node()));
  for (const v1::LogAnswer& answer : request.log_answers()) logs_.TakeAnswer(*node, answer);
  for (const auto& [id, use] : request.uses())
    scheduler.NoteUse(*node, AllocationId{id}, FromProto(use));
  for (const uint64_t id : request.protected_()) scheduler.Protect(*node, AllocationId{id});
  FromProto(request.exits(), exits_);
  RETURN_IF_ERROR(
      scheduler.Beat(*node, {request.sequence(), AllocationId{request.order_cursor()}, exits_}));
  return node;
}

void Heartbeats::AnswerUnary(const CoreView& view, Node& node, v1::HeartbeatResponse& response) {
  streams_.erase(node.id());
  RepeatOrders(node);
  TakeOrders(view.allocations, node, orders_);
  std::ignore = response.ParseFromString(Encode(view, node));
  response.set_term(term_);
}

const std::string& Heartbeats::Encode(const CoreView& view, const Node& node) {
  const auto token_of = [&](const App& app) { return app_tokens_.Derive(IdentityOf(app)); };
  encoded_.clear();
  EncodeOrders(view, node, orders_, token_of, encoded_);
  return encoded_;
}

absl::Status Heartbeats::AskForLogs(const CoreView& view, const Node& node, const std::string& user,
                                    const v1::ReadLogsRequest& request,
                                    std::shared_ptr<LogCall> call) {
  if (!HasStream(node) || node.must_register)
    return absl::UnavailableError(absl::StrCat("the daemon has no stream to node ",
                                               Quoted(node.facts.spec.name),
                                               ", which has that output"));
  return logs_.Ask(node, user, request, std::move(call), view.now);
}

absl::Status Heartbeats::OrderTunnel(const Node& node, v1::TunnelOrder order) {
  if (!HasStream(node) || node.must_register)
    return absl::UnavailableError(
        absl::StrCat("the daemon has no stream to node ", Quoted(node.facts.spec.name)));
  v1::HeartbeatResponse& message = tunnel_orders_[node.id()];
  message.set_node(node.facts.spec.name);
  *message.add_tunnels() = std::move(order);
  return absl::OkStatus();
}

void Heartbeats::Drop(const absl::Status& status) {
  logs_.Drop(status);
  tunnel_orders_.clear();
  for (const auto& [node, stream] : std::exchange(streams_, {})) stream->Close(status);
}

void Heartbeats::Push(const CoreView& view, Outbox& outbox) {
  std::vector<NodeStream*> pushed;
  const auto push_to = [&](NodeId node) -> Responses* {
    const auto bound = streams_.find(node);
    if (bound == streams_.end()) return nullptr;
    NodeStream& stream = *bound->second;
    if (stream.push == nullptr) {
      stream.push = std::make_shared<Responses>(bound->second, /*is_answer=*/false);
      pushed.push_back(&stream);
    }
    return stream.push.get();
  };
  for (Node* const node : view.changes.nodes_with_orders) {
    if (Responses* const push = push_to(node->id())) push->AddOrders(view, *node, *this);
  }
  // After the orders, so that no node is asked about work that it has not heard of.
  for (const auto& unsent : {logs_.TakeUnsent(), std::exchange(tunnel_orders_, {})}) {
    for (const auto& [node, message] : unsent) {
      if (Responses* const push = push_to(node)) push->Add(message.SerializeAsString());
    }
  }
  logs_.Deliver(view.now, outbox);
  for (NodeStream* const stream : pushed) {
    stream->push->Seal(term_);
    outbox.push_back(std::move(stream->push));
  }
}

}  // namespace fairshare
