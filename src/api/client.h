// The C++ client. It keeps gRPC's headers out of its callers, which makes them quick to compile.
// One thread may use a Client at a time.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "api/channel_options.h"
#include "base/status.h"
#include "fairshare/v1/admin_service.pb.h"
#include "fairshare/v1/app_service.pb.h"
#include "fairshare/v1/methods.h"
#include "fairshare/v1/node_service.pb.h"
#include "resources/kind_table.h"

namespace grpc {
class Channel;
class ClientContext;
}  // namespace grpc

namespace fairshare {

class DaemonLink;

namespace v1 {
class WatchEventsRequest;
class WatchEventsResponse;
}  // namespace v1

inline constexpr absl::string_view kDefaultAddress = "127.0.0.1:7411";

struct ClientOptions {
  std::vector<std::string> addresses;  // Tried in turn.
  std::string token;
  ChannelOptions channel;
  absl::Duration timeout = absl::Seconds(60);
  // How long to keep trying while the daemon is away or asks for a pause. Unless it is zero, it
  // is raised to outlast an election once a standby has answered.
  absl::Duration patience = absl::Seconds(2);
  std::string login_refusal;  // Why this machine gave the account no token.
};

// A stream of heartbeats. One thread may write while another reads.
class HeartbeatStream {
 public:
  virtual ~HeartbeatStream() = default;
  // False once the stream has broken. Read then says why.
  virtual bool Write(const v1::StreamHeartbeatsRequest& request) = 0;
  virtual absl::Status Read(v1::StreamHeartbeatsResponse& response) = 0;
  // Breaks the stream, from any thread.
  virtual void Cancel() = 0;
};

// One end of a tunnel. One thread may write while another reads.
class FrameStream {
 public:
  virtual ~FrameStream() = default;

  virtual bool Write(const v1::Frame& frame) = 0;
  // Once the stream is over it fails, with OUT_OF_RANGE if nothing went wrong.
  virtual absl::Status Read(v1::Frame& frame) = 0;
  // Breaks the stream, from any thread.
  virtual void Cancel() = 0;
};

// For one thread at a time. A copy shares the connection.
class Client {
 public:
  explicit Client(ClientOptions options);

  // The request's type says which RPC is meant. Calls that did not get through are repeated, so
  // give a submit a retry key.
  template <typename Response, typename Request>
  absl::StatusOr<Response> Call(const Request& request) {
    Response response;
    RETURN_IF_ERROR(Invoke(v1::MethodPath(&request, &response), request, response));
    return response;
  }

  // Lets the daemon work on a query while the caller does something else. The same Call must
  // follow.
  template <typename Response, typename Request>
  void AskAhead(const Request& request) {
    SendAhead(v1::MethodPath(&request, static_cast<const Response*>(nullptr)), request);
  }

  // Every page of a list, as one response.
  template <typename Response, typename Request>
  absl::StatusOr<Response> List(Request request) {
    Response all;
    do {
      ASSIGN_OR_RETURN(const Response page, Call<Response>(request));
      all.MergeFrom(page);
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    all.clear_next_page_token();
    return all;
  }

  // The daemon's resource kinds, for reading and printing amounts.
  absl::StatusOr<KindTable> Kinds();

  std::unique_ptr<HeartbeatStream> OpenHeartbeatStream();
  std::unique_ptr<FrameStream> OpenTunnel(const v1::Opening& opening);
  std::unique_ptr<FrameStream> AnswerTunnel(const std::string& id);
  // Passes on pages of an app's events, from the cursor on, until the app is done.
  absl::Status Watch(const v1::WatchAppEventsRequest& request,
                     absl::FunctionRef<void(const v1::WatchAppEventsResponse&)> take);
  // Passes on pages of the cluster's events for as long as `take` returns true.
  absl::Status WatchEvents(const v1::WatchEventsRequest& request,
                           absl::FunctionRef<bool(const v1::WatchEventsResponse&)> take);
  absl::Status Backup(absl::FunctionRef<absl::Status(const v1::BackupResponse&)> take);

  // Returns the time from which no record has been dropped.
  absl::StatusOr<double> ReadUsage(double since,
                                   absl::FunctionRef<void(const v1::UsageRecord&)> take);

  // Leaves the daemon that it has been talking to for the next.
  void MoveOn();

  const ClientOptions& options() const { return options_; }

  // For callers that make their own stubs.
  std::shared_ptr<grpc::Channel> channel() const;
  void Prepare(grpc::ClientContext& context) const;

 private:
  absl::Status Invoke(const char* path, const google::protobuf::Message& request,
                      google::protobuf::Message& response);
  void SendAhead(const char* path, const google::protobuf::Message& request);
  void ConnectTo(size_t address);
  bool TryAnother(const std::string& leader, std::set<size_t>& tried);
  std::optional<size_t> Learn(const std::string& leader);
  absl::Status Explain(const absl::Status& failure) const;

  ClientOptions options_;
  std::vector<std::string> addresses_;  // Those given, then leaders that standbys have named.
  size_t current_ = 0;
  std::shared_ptr<DaemonLink> link_;
};

// For the whole process.
void SendGrpcLogsTo(void (*log)(absl::string_view line));

// Random text for a retry key or a boot id.
std::string UniqueKey();

}  // namespace fairshare
