// Moves bytes between descriptors and one end of a tunnel. Clients and agents both use it.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "api/client.h"
#include "base/mailbox.h"

namespace fairshare {

class Relay {
 public:
  // Each may be -1. What is read from the first two is sent, and what arrives is written to the
  // others.
  struct Ends {
    int source = -1;
    int error_source = -1;
    int sink = -1;
    int error_sink = -1;
  };

  explicit Relay(std::unique_ptr<FrameStream> stream);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay() { stream_->Cancel(); }

  // Nothing is read before this. The counts are of the bytes that passed through earlier tunnels.
  void Connect(Ends ends, int64_t sent = 0, int64_t taken = 0);
  // Waits for something to do, for `other` to be readable or for the time to pass, and does it.
  // Returns the frames that have arrived, without their bytes. It fails once the stream is over and
  // all of those have been written.
  absl::StatusOr<std::vector<v1::Frame>> Step(int other = -1,
                                              absl::Duration timeout = absl::InfiniteDuration());
  void Send(const v1::Frame& frame) { stream_->Write(frame); }
  // In the place of a source.
  void SendData(absl::string_view data);
  // From any thread.
  void Cancel() { stream_->Cancel(); }

  bool has_room() const;
  int64_t sent() const { return sent_; }
  int64_t taken() const { return taken_; }
  bool has_sent_all() const { return ends_.source < 0 && ends_.error_source < 0; }
  bool has_written_all() const { return unwritten_.empty(); }
  bool has_sent_end() const { return has_sent_end_; }
  // The node has sent its exit status.
  bool has_heard_last() const { return has_heard_last_; }
  // The other side has no more bytes, and all are written.
  bool is_drained() const { return has_ended_ && has_written_all(); }
  // Some sink takes no more.
  bool is_blocked() const { return is_blocked_; }
  // Stops reading, as if the sources had ended.
  void EndSources();
  // Whether the last step found anything to read.
  bool found_bytes() const { return found_bytes_; }

 private:
  absl::Status Take(v1::Frame frame, std::vector<v1::Frame>& frames);
  void ReadFrom(int& source, bool is_error);
  void WriteSome();

  std::unique_ptr<FrameStream> stream_;
  Ends ends_;
  int64_t sent_ = 0;
  int64_t confirmed_ = 0;
  int64_t taken_ = 0;
  int64_t unwritten_bytes_ = 0;
  std::deque<std::pair<bool, std::string>> unwritten_;  // True for standard error.
  bool has_ended_ = false;
  bool has_sent_end_ = false;
  bool has_heard_last_ = false;
  bool is_blocked_ = false;
  bool found_bytes_ = false;
  absl::Status ending_;
  Doorbell bell_;
  Mailbox<absl::StatusOr<v1::Frame>> arrivals_{bell_};
  std::atomic<int64_t> arrived_ = 0;  // Frames in that.
  std::jthread reader_;
};

// Relays a connected socket until both directions have ended.
absl::Status RelaySocket(Relay& relay, int socket);

}  // namespace fairshare
