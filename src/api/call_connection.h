// Unary gRPC calls over nghttp2, in the caller's thread. gRPC's own channel starts seven threads,
// and making and ending those takes several times as long as all the rest of a short command.
// For one thread at a time.
#pragma once

#include <google/protobuf/message.h>

#include <map>
#include <memory>
#include <string>

#include "api/socket.h"

struct nghttp2_session;

namespace fairshare {

// A link or a machine that is lost closes no connection, so only a ping finds out.
struct Pings {
  absl::Duration after_silence;
  absl::Duration answer;  // It is also how long a connection may take to make.
};

struct OutgoingCall {
  std::string path;  // "/package.Service/Method"
  std::string authorization;
  const google::protobuf::Message& request;
  absl::Duration timeout;
};

class CallConnection {
 public:
  static absl::StatusOr<std::unique_ptr<CallConnection>> Open(
      const std::string& address, const ChannelOptions& options, Pings pings,
      absl::Duration timeout = absl::InfiniteDuration());
  CallConnection(std::unique_ptr<Socket> socket, std::string address, bool tls, Pings pings);

  absl::Status Call(const OutgoingCall& call, google::protobuf::Message& response);
  // A later Call that is the same takes its answer.
  void SendAhead(const OutgoingCall& call);
  bool has_given_up() const { return has_given_up_; }
  // False once the daemon has closed it, or is about to.
  bool CanCall();

 private:
  struct Exchange {
    std::string path;
    std::string sending;
    size_t sent = 0;
    std::string received;
    std::map<std::string, std::string> headers;
    bool is_over = false;
  };

  using Exchanges = std::map<int32_t, Exchange>;  // By HTTP/2's stream.

  absl::StatusOr<Exchanges::iterator> Start(const OutgoingCall& call);
  absl::Status AwaitEnd(const Exchange& exchange, absl::Time deadline);
  // Sends all that is due, and takes in what comes within that time. False if nothing did.
  absl::StatusOr<bool> Trade(absl::Duration wait);

  std::unique_ptr<Socket> socket_;
  std::string address_;
  bool tls_;
  Pings pings_;
  std::shared_ptr<nghttp2_session> session_;
  Exchanges exchanges_;
  bool has_given_up_ = false;
  absl::Time last_heard_;
};

}  // namespace fairshare
