// One stream to the daemon, from just after a registration until it breaks or another is needed.
#pragma once

#include <memory>
#include <thread>

#include "agent/log_desk.h"
#include "agent/term_guard.h"
#include "agent/tunnels.h"
#include "api/client.h"
#include "base/mailbox.h"

namespace fairshare {

class Connection {
 public:
  Connection(Client& client, std::string node, absl::Duration interval, Runner& runner,
             TermGuard& terms, const Workplace& workplace, Tunnels& tunnels, const Doorbell& bell);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { stream_->Cancel(); }

  // Obeys what has arrived, and beats if there is news or it is time. After a failure, register
  // again.
  absl::Status Step();
  // How long until Step should be called, if nothing happens.
  absl::Duration Patience() const;
  bool was_answered() const { return sent_ > (unanswered_ ? 1 : 0); }

 private:
  absl::Status Take(const v1::StreamHeartbeatsResponse& response, absl::Time now);

  const std::string node_;
  const absl::Duration interval_;
  Client& client_;
  Tunnels& tunnels_;
  Runner& runner_;
  TermGuard& terms_;
  LogDesk logs_;
  std::unique_ptr<HeartbeatStream> stream_;
  uint64_t sent_ = 0;
  absl::Time last_sent_ = absl::InfinitePast();
  absl::Time use_is_due_ = absl::InfinitePast();
  // The exits of the one heartbeat that is on its way.
  std::optional<google::protobuf::RepeatedPtrField<v1::Exit>> unanswered_;
  Mailbox<absl::StatusOr<v1::StreamHeartbeatsResponse>> arrivals_;
  std::jthread reader_;
};

}  // namespace fairshare
