#include "api/relay.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "absl/time/clock.h"
#include "base/status.h"

namespace fairshare {

namespace {

constexpr int64_t kWindowBytes = int64_t{256} << 10;
constexpr size_t kFrameBytes = size_t{64} << 10;
constexpr int64_t kMostArrivedFrames = 16;

}  // namespace

Relay::Relay(std::unique_ptr<FrameStream> stream)
    : stream_(std::move(stream)), reader_([this](const std::stop_token& stop) {
        absl::Status status;
        for (v1::Frame frame; (status = stream_->Read(frame)).ok();) {
          arrivals_.Post(std::move(frame));
          for (++arrived_; arrived_ > kMostArrivedFrames && !stop.stop_requested();)
            absl::SleepFor(absl::Milliseconds(1));
        }
        arrivals_.Post(status);
      }) {}

void Relay::Connect(Ends ends, int64_t sent, int64_t taken) {
  ends_ = ends;
  confirmed_ = sent_ = sent;
  taken_ = taken;
}

bool Relay::has_room() const {
  return ending_.ok() && sent_ - confirmed_ + int64_t{kFrameBytes} <= kWindowBytes;
}

void Relay::SendData(absl::string_view data) {
  v1::Frame frame;
  frame.set_data(std::string(data));
  sent_ += std::ssize(data);
  Send(frame);
}

void Relay::EndSources() {
  ends_.source = ends_.error_source = -1;
  has_sent_end_ = true;
  v1::Frame frame;
  frame.set_end(true);
  Send(frame);
}

void Relay::ReadFrom(int& source, bool is_error) {
  v1::Frame frame;
  std::string& bytes = is_error ? *frame.mutable_error() : *frame.mutable_data();
  bytes.resize(kFrameBytes);
  const ssize_t size = read(source, bytes.data(), bytes.size());
  if (size > 0) {
    bytes.resize(size);
    sent_ += size;
    found_bytes_ = true;
    Send(frame);
  } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
    source = -1;
    if (has_sent_all()) EndSources();
  }
}

// What cannot be written is dropped, so that the other side never waits for it.
void Relay::WriteSome() {
  auto& [is_error, bytes] = unwritten_.front();
  const int sink = is_error ? ends_.error_sink : ends_.sink;
  ssize_t size = write(sink, bytes.data(), bytes.size());
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (size < 0) {
    is_blocked_ = true;
    size = std::ssize(bytes);
  }
  if (bytes.erase(0, size).empty()) unwritten_.pop_front();
  unwritten_bytes_ -= size;
  v1::Frame frame;
  frame.set_taken(taken_ += size);
  Send(frame);
}

absl::Status Relay::Take(v1::Frame frame, std::vector<v1::Frame>& frames) {
  --arrived_;
  confirmed_ = std::max(confirmed_, frame.taken());
  has_ended_ |= frame.end();
  has_heard_last_ |= frame.has_exit_status();
  for (const bool is_error : {false, true}) {
    std::string bytes =
        std::exchange(is_error ? *frame.mutable_error() : *frame.mutable_data(), {});
    unwritten_bytes_ += std::ssize(bytes);
    if (!bytes.empty()) unwritten_.emplace_back(is_error, std::move(bytes));
  }
  frames.push_back(std::move(frame));
  return unwritten_bytes_ <= kWindowBytes ? absl::OkStatus()
                                          : Invalid("the other end sent more than it may");
}

absl::StatusOr<std::vector<v1::Frame>> Relay::Step(int other, absl::Duration timeout) {
  if (!ending_.ok() && unwritten_.empty()) return ending_;
  int sink = -1;
  if (!unwritten_.empty()) sink = unwritten_.front().first ? ends_.error_sink : ends_.sink;
  std::array<pollfd, 5> watched = {{{has_room() ? ends_.source : -1, POLLIN},
                                    {has_room() ? ends_.error_source : -1, POLLIN},
                                    {sink, POLLOUT},
                                    {bell_.descriptor(), POLLIN},
                                    {other, POLLIN}}};
  const bool drops = !unwritten_.empty() && sink < 0;
  poll(watched.data(), watched.size(),
       drops ? 0 : static_cast<int>(absl::ToInt64Milliseconds(std::min(timeout, absl::Hours(1)))));
  found_bytes_ = !has_room();
  if (watched[0].revents != 0) ReadFrom(ends_.source, /*is_error=*/false);
  if (watched[1].revents != 0 && has_room()) ReadFrom(ends_.error_source, /*is_error=*/true);
  if (watched[2].revents != 0 || drops) WriteSome();
  bell_.Clear();
  std::vector<v1::Frame> frames;
  for (absl::StatusOr<v1::Frame>& arrival : arrivals_.TakeAll()) {
    ending_.Update(arrival.status());
    if (arrival.ok()) RETURN_IF_ERROR(Take(*std::move(arrival), frames));
  }
  return frames;
}

absl::Status RelaySocket(Relay& relay, int socket) {
  const int yes = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  fcntl(socket, F_SETFL, O_NONBLOCK);
  relay.Connect({.source = socket, .sink = socket});
  while (!relay.is_blocked() && !(relay.is_drained() && relay.has_sent_all())) {
    ASSIGN_OR_RETURN(const std::vector<v1::Frame> frames, relay.Step());
    for (const v1::Frame& frame : frames) {
      if (!frame.refusal().empty()) return WrongState(frame.refusal());
    }
    if (relay.is_drained()) shutdown(socket, SHUT_WR);
  }
  return absl::OkStatus();
}

}  // namespace fairshare
