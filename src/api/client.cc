#include "api/client.h"

#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <array>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "api/daemon_link.h"
#include "api/grpc_status.h"
#include "api/standby.h"
#include "base/address.h"
#include "base/status.h"
#include "base/steady_clock.h"
#include "base/text.h"
#include "fairshare/v1/admin_service.grpc.pb.h"
#include "fairshare/v1/app_service.grpc.pb.h"
#include "fairshare/v1/event_service.grpc.pb.h"
#include "fairshare/v1/node_service.grpc.pb.h"
#include "fairshare/v1/query_service.pb.h"
#include "fairshare/v1/tunnel_service.grpc.pb.h"
#include "fairshare/v1/usage_service.grpc.pb.h"

namespace fairshare {
namespace {

using google::protobuf::Message;

constexpr absl::Duration kRetryPause = absl::Milliseconds(100);
constexpr absl::Duration kPatienceForALeader = absl::Seconds(20);
constexpr size_t kMostLearnedAddresses = 16;
constexpr Pings kLonePings = {.after_silence = absl::Seconds(10), .answer = absl::Seconds(10)};
// With another daemon to turn to, it pays to find out soon that this one is lost.
constexpr Pings kEagerPings = {.after_silence = absl::Seconds(3), .answer = absl::Seconds(2)};

std::string Authorization(const ClientOptions& options) {
  return options.token.empty() ? "" : "Bearer " + options.token;
}

class GrpcHeartbeatStream final : public HeartbeatStream {
 public:
  explicit GrpcHeartbeatStream(const Client& client) {
    client.Prepare(context_);
    stream_ = v1::NodeService::NewStub(client.channel())->StreamHeartbeats(&context_);
  }
  ~GrpcHeartbeatStream() override { context_.TryCancel(); }

  bool Write(const v1::StreamHeartbeatsRequest& request) override {
    return stream_->Write(request);
  }

  void Cancel() override { context_.TryCancel(); }

  absl::Status Read(v1::StreamHeartbeatsResponse& response) override {
    if (!ending_.ok() || stream_->Read(&response)) return ending_;
    ending_ = FromGrpc(stream_->Finish());
    if (ending_.ok()) ending_ = absl::UnavailableError("the daemon closed it");
    return ending_ = Within("the heartbeat stream broke", ending_);
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<
      grpc::ClientReaderWriter<v1::StreamHeartbeatsRequest, v1::StreamHeartbeatsResponse>>
      stream_;
  absl::Status ending_;
};

template <typename Request, typename Response>
class GrpcFrameStream final : public FrameStream {
 public:
  template <typename Method>
  GrpcFrameStream(const Client& client, Method open, const Request& first) {
    client.Prepare(context_);
    stream_ = std::invoke(open, *v1::TunnelService::NewStub(client.channel()), &context_);
    stream_->Write(first);
  }
  ~GrpcFrameStream() override { context_.TryCancel(); }

  bool Write(const v1::Frame& frame) override {
    Request request;
    *request.mutable_frame() = frame;
    return stream_->Write(request);
  }

  void Cancel() override { context_.TryCancel(); }

  absl::Status Read(v1::Frame& frame) override {
    if (!ending_.ok()) return ending_;
    if (Response response; stream_->Read(&response)) {
      frame.Swap(response.mutable_frame());
      return absl::OkStatus();
    }
    ending_ = FromGrpc(stream_->Finish());
    ending_.Update(absl::OutOfRangeError("the other end has closed the tunnel"));
    return ending_;
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<Request, Response>> stream_;
  absl::Status ending_;
};

}  // namespace

Client::Client(ClientOptions options)
    : options_(std::move(options)), addresses_(options_.addresses) {
  ConnectTo(0);
}

void Client::ConnectTo(size_t address) {
  current_ = address;
  link_ = std::make_shared<DaemonLink>(addresses_[current_], options_.channel,
                                       addresses_.size() == 1 ? kLonePings : kEagerPings);
}

std::shared_ptr<grpc::Channel> Client::channel() const { return link_->Channel(); }

void Client::MoveOn() { ConnectTo((current_ + 1) % addresses_.size()); }

std::optional<size_t> Client::Learn(const std::string& leader) {
  if (const auto known = std::ranges::find(addresses_, leader); known != addresses_.end())
    return known - addresses_.begin();
  const absl::StatusOr<Address> named = ParseAddress(leader);
  const absl::StatusOr<Address> namer = ParseAddress(addresses_[current_]);
  // A token that was only meant for this machine must not leave it unencrypted.
  if (!named.ok() || !namer.ok() ||
      (!options_.channel.tls && namer->loopback && !named->loopback) ||
      addresses_.size() >= options_.addresses.size() + kMostLearnedAddresses)
    return std::nullopt;
  addresses_.push_back(leader);
  return addresses_.size() - 1;
}

void Client::Prepare(grpc::ClientContext& context) const {
  if (!options_.token.empty()) context.AddMetadata("authorization", Authorization(options_));
}

absl::Status Client::Explain(const absl::Status& failure) const {
  if (absl::IsUnauthenticated(failure) && options_.token.empty()) {
    return absl::UnauthenticatedError(
        "the daemon needs a token: name its file with --token-file or FAIRSHARE_TOKEN_FILE, or "
        "save it as ~/.config/fairshare/token" +
        (options_.login_refusal.empty()
             ? ""
             : " (this account was not signed in: " + Printable(options_.login_refusal) + ")"));
  }
  // The daemon's own messages say what is wrong. gRPC's say only what it saw.
  if (!absl::IsUnavailable(failure) || absl::StartsWith(failure.message(), "the daemon"))
    return failure;
  const char* advice = options_.channel.tls
                           ? "check that it uses TLS, that --ca-file signed its certificate for "
                             "this name, and whether it wants a client certificate"
                           : "if it uses TLS, give --ca-file";
  if (absl::StrContains(failure.message(), "refused"))
    advice = "start one with `fairshare serve`, or name one with --server";
  return absl::UnavailableError(absl::StrCat("no daemon answers at ",
                                             Printable(absl::StrJoin(options_.addresses, ", ")),
                                             "; ", advice, " (", failure.message(), ")"));
}

void Client::SendAhead(const char* path, const Message& request) {
  link_->SendAhead({path, Authorization(options_), request, options_.timeout});
}

absl::Status Client::Invoke(const char* path, const Message& request, Message& response) {
  const OutgoingCall call{path, Authorization(options_), request, options_.timeout};
  const absl::Time start = SteadyNow();
  absl::Duration patience = options_.patience;
  // In this round of the addresses.
  std::set<size_t> tried;
  absl::Status from_standby;
  while (true) {
    const absl::Status status = link_->Call(call, response);
    // A daemon that stops cancels the calls that it has yet to read.
    const bool away = absl::IsUnavailable(status) || absl::IsCancelled(status);
    if (!IsTooBusy(status) && !away) return Explain(status);
    if (IsStandby(status)) from_standby = status;
    if (IsStandby(status) && patience > absl::ZeroDuration())
      patience = std::max(patience, kPatienceForALeader);
    // Even before giving up, or the next call would wait out a failed channel's own back-off.
    if (away && TryAnother(LeaderNamedBy(status), tried)) continue;
    if (SteadyNow() >= start + patience) return Explain(from_standby.ok() ? status : from_standby);
    absl::SleepFor(kRetryPause);
    tried.clear();
    from_standby = absl::OkStatus();
  }
}

// Connects anew in any case, and returns false if every address has been tried.
bool Client::TryAnother(const std::string& leader, std::set<size_t>& tried) {
  tried.insert(current_);
  size_t next = Learn(leader).value_or(current_);
  for (size_t step = 1; step <= addresses_.size() && tried.contains(next); ++step)
    next = (current_ + step) % addresses_.size();
  const bool is_new = !tried.contains(next);
  ConnectTo(is_new ? next : (current_ + 1) % addresses_.size());
  return is_new;
}

absl::Status Client::Backup(absl::FunctionRef<absl::Status(const v1::BackupResponse&)> take) {
  // A stream is not retried, so a plain call first finds a daemon that answers.
  RETURN_IF_ERROR(Kinds().status());
  grpc::ClientContext context;
  Prepare(context);
  const auto stream = v1::AdminService::NewStub(channel())->Backup(&context, {});
  absl::Status status;
  for (v1::BackupResponse piece; status.ok() && stream->Read(&piece);) status = take(piece);
  if (!status.ok()) context.TryCancel();
  status.Update(Explain(FromGrpc(stream->Finish())));
  return status;
}

absl::StatusOr<double> Client::ReadUsage(double since,
                                         absl::FunctionRef<void(const v1::UsageRecord&)> take) {
  grpc::ClientContext context;
  Prepare(context);
  v1::ReadUsageRequest request;
  request.set_since(since);
  const auto stream = v1::UsageService::NewStub(channel())->ReadUsage(&context, request);
  double complete_since = 0;
  for (v1::ReadUsageResponse page; stream->Read(&page);) {
    for (const v1::UsageRecord& record : page.records()) take(record);
    complete_since = page.complete_since();
  }
  RETURN_IF_ERROR(Explain(FromGrpc(stream->Finish())));
  return complete_since;
}

absl::Status Client::Watch(const v1::WatchAppEventsRequest& request,
                           absl::FunctionRef<void(const v1::WatchAppEventsResponse&)> take) {
  grpc::ClientContext context;
  Prepare(context);
  const auto stream = v1::AppService::NewStub(channel())->WatchAppEvents(&context, request);
  for (v1::WatchAppEventsResponse page; stream->Read(&page);) {
    take(page);
    if (!page.done()) continue;
    context.TryCancel();
    return absl::OkStatus();
  }
  return Explain(FromGrpc(stream->Finish()));
}

absl::Status Client::WatchEvents(const v1::WatchEventsRequest& request,
                                 absl::FunctionRef<bool(const v1::WatchEventsResponse&)> take) {
  grpc::ClientContext context;
  Prepare(context);
  const auto stream = v1::EventService::NewStub(channel())->WatchEvents(&context, request);
  for (v1::WatchEventsResponse page; stream->Read(&page);) {
    if (take(page)) continue;
    context.TryCancel();
    return absl::OkStatus();
  }
  return Explain(FromGrpc(stream->Finish()));
}

absl::StatusOr<KindTable> Client::Kinds() {
  ASSIGN_OR_RETURN(const auto cluster, Call<v1::GetClusterResponse>(v1::GetClusterRequest()));
  KindTable kinds;
  for (const v1::ResourceKind& kind : cluster.kinds()) {
    RETURN_IF_ERROR(
        kinds.Declare(kind.name(), kind.bytes() ? Unit::kBytes : Unit::kCount).status());
  }
  return kinds;
}

std::unique_ptr<HeartbeatStream> Client::OpenHeartbeatStream() {
  return std::make_unique<GrpcHeartbeatStream>(*this);
}

std::unique_ptr<FrameStream> Client::OpenTunnel(const v1::Opening& opening) {
  v1::ConnectRequest first;
  *first.mutable_opening() = opening;
  return std::make_unique<GrpcFrameStream<v1::ConnectRequest, v1::ConnectResponse>>(
      *this, &v1::TunnelService::Stub::Connect, first);
}

std::unique_ptr<FrameStream> Client::AnswerTunnel(const std::string& id) {
  v1::AnswerRequest first;
  first.set_id(id);
  return std::make_unique<GrpcFrameStream<v1::AnswerRequest, v1::AnswerResponse>>(
      *this, &v1::TunnelService::Stub::Answer, first);
}

std::string UniqueKey() {
  std::array<char, 16> random{};
  if (getentropy(random.data(), random.size()) != 0) std::abort();
  return absl::BytesToHexString({random.data(), random.size()});
}

}  // namespace fairshare
