// The sending half of a server stream. Any thread may write or close, even after the call is over.
#pragma once

#include <grpcpp/support/server_callback.h>

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/time/clock.h"
#include "server/gate.h"
#include "server/unary.h"

namespace fairshare {

// It owns itself until gRPC is done with it; tasks and the loop may hold it longer.
// gRPC never runs a reaction inside a call to Start... or Finish, so those are safe under the lock.
template <typename Reactor, typename Response>
class Stream : public Reactor {
 public:
  // Once all of `responses` have left, calls OnFlushed if `then_flushed`.
  void Write(std::vector<Response> responses, bool then_flushed) {
    if (!StillAllowed()) return;
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    const bool idle = unsent_.empty();
    for (Response& response : responses) unsent_.push_back({std::move(response), false});
    unsent_.back().then_flushed = then_flushed;
    if (idle) this->StartWrite(&unsent_.front().response);
  }

  // What has been written still leaves first.
  void Close(const absl::Status& status) {
    const std::lock_guard lock(mutex_);
    if (ending_) return;
    ending_ = status;
    if (unsent_.empty()) this->Finish(ToGrpc(status));
  }

  // Null on a stream that needs no token.
  const Credential* caller() const { return pass_.caller.get(); }

  bool closed() const {
    const std::lock_guard lock(mutex_);
    return ending_.has_value();
  }

 protected:
  // Returns whether the caller was let in. If not, the stream is closed.
  bool Begin(std::shared_ptr<Stream> self, absl::StatusOr<StreamPass> pass) {
    self_ = std::move(self);
    if (!pass.ok()) {
      Close(pass.status());
      return false;
    }
    pass_ = *std::move(pass);
    return true;
  }

  // Closes the stream if its token has been revoked or has expired since it was opened.
  bool StillAllowed() {
    const absl::Status valid =
        pass_.caller == nullptr ? absl::OkStatus() : pass_.caller->CheckValid(absl::Now());
    if (!valid.ok()) Close(valid);
    return valid.ok();
  }

  // For a message that has been read. Closes the stream if its caller is over their rate.
  bool MayTake(size_t cost) {
    const absl::Status charged = pass_.Charge(cost);
    if (!charged.ok()) Close(charged);
    return charged.ok() && StillAllowed();
  }

  // Runs `action`, which may start a read, unless the stream has been closed.
  template <typename Action>
  void IfOpen(const Action& action) {
    const std::lock_guard lock(mutex_);
    if (!ending_) action();
  }

  virtual void OnFlushed() = 0;
  virtual void OnOver() = 0;

 private:
  struct Unsent {
    Response response;
    bool then_flushed;
  };

  void OnWriteDone(bool ok) override {
    std::unique_lock lock(mutex_);
    const bool flushed = unsent_.front().then_flushed;
    unsent_.pop_front();
    if (!ok) {
      unsent_.clear();
      ending_ = absl::CancelledError();
    }
    if (!unsent_.empty()) {
      this->StartWrite(&unsent_.front().response);
    } else if (ending_) {
      this->Finish(ToGrpc(*ending_));
    }
    if (ending_) return;
    lock.unlock();
    if (flushed) OnFlushed();
  }

  void OnCancel() override { Close(absl::CancelledError()); }

  void OnDone() override {
    pass_.slot.reset();
    OnOver();
    const std::shared_ptr<Stream> last_reference = std::move(self_);
  }

  mutable std::mutex mutex_;
  std::deque<Unsent> unsent_;  // The first is being written.
  std::optional<absl::Status> ending_;
  std::shared_ptr<Stream> self_;
  StreamPass pass_;
};

// Work for the loop that sends nothing, such as forgetting a stream.
template <typename Action>
class Chore final : public Task {
 public:
  explicit Chore(Action action) : action_(std::move(action)) {}
  void Answer(Scheduler& scheduler) override { action_(scheduler); }
  void Send() override {}
  void Fail(const absl::Status& /*status*/) override {}

 private:
  Action action_;
};

template <typename Action>
void PostChore(Inbox& inbox, Action action) {
  inbox.Post(Lane::kStreams, std::make_shared<Chore<Action>>(std::move(action)));
}

}  // namespace fairshare
