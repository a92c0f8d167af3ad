#include "agent/connection.h"

#include "base/steady_clock.h"

namespace fairshare {

namespace {

constexpr absl::Duration kBetweenLooksAtLogs = absl::Milliseconds(25);
// Beyond this the daemon's machine may be gone, with nobody left to close the connection.
constexpr int kBeatsOfSilence = 3;
constexpr absl::Duration kLeastSilence = absl::Seconds(5);

}  // namespace

Connection::Connection(Client& client, std::string node, absl::Duration interval, Runner& runner,
                       TermGuard& terms, const Workplace& workplace, Tunnels& tunnels,
                       const Doorbell& bell)
    : node_(std::move(node)),
      interval_(interval),
      client_(client),
      tunnels_(tunnels),
      runner_(runner),
      terms_(terms),
      logs_(workplace, runner),
      stream_(client.OpenHeartbeatStream()),
      arrivals_(bell),
      reader_([this] {
        absl::Status status;
        for (v1::StreamHeartbeatsResponse response; (status = stream_->Read(response)).ok();)
          arrivals_.Post(std::move(response));
        arrivals_.Post(status);
      }) {}

absl::Status Connection::Take(const v1::StreamHeartbeatsResponse& response, absl::Time now) {
  RETURN_IF_ERROR(terms_.Admit(response.term()));
  for (const v1::HeartbeatResponse& orders : response.nodes()) {
    if (!orders.error().empty()) return WrongState(orders.error());
    if (orders.resync()) return WrongState("the daemon asked what the node runs");
    runner_.Obey(orders);
    for (const v1::LogQuery& query : orders.log_queries()) logs_.Take(query, now);
    for (const v1::TunnelOrder& order : orders.tunnels()) tunnels_.Open(client_, order);
  }
  if (unanswered_ && response.answered() == sent_)
    runner_.Acknowledge(*std::exchange(unanswered_, std::nullopt));
  return absl::OkStatus();
}

absl::Status Connection::Step() {
  const absl::Time now = SteadyNow();
  for (const absl::StatusOr<v1::StreamHeartbeatsResponse>& arrival : arrivals_.TakeAll()) {
    RETURN_IF_ERROR(arrival.status());
    RETURN_IF_ERROR(Take(*arrival, now));
  }
  if (unanswered_)
    return Patience() > absl::ZeroDuration()
               ? absl::OkStatus()
               : absl::UnavailableError("the daemon has stopped answering");

  v1::StreamHeartbeatsRequest request;
  v1::HeartbeatRequest& heartbeat = *request.add_heartbeats();
  logs_.Answer(now, heartbeat);
  if (heartbeat.log_answers().empty() && !runner_.has_exits() && now < last_sent_ + interval_)
    return absl::OkStatus();
  heartbeat.set_node(node_);
  heartbeat.set_sequence(++sent_);
  runner_.Report(heartbeat);
  if (now >= use_is_due_) {
    runner_.ReportUse(heartbeat);
    use_is_due_ = now + interval_ / 2;
  }
  unanswered_ = heartbeat.exits();
  last_sent_ = now;
  // If it fails, the reader says why.
  stream_->Write(request);
  return absl::OkStatus();
}

absl::Duration Connection::Patience() const {
  if (unanswered_)
    return last_sent_ + std::max(kBeatsOfSilence * interval_, kLeastSilence) - SteadyNow();
  return std::min(last_sent_ + interval_ - SteadyNow(),
                  logs_.is_waiting() ? kBetweenLooksAtLogs : absl::InfiniteDuration());
}

}  // namespace fairshare
