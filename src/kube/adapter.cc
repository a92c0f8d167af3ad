#include "kube/adapter.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/steady_clock.h"
#include "base/text.h"
#include "kube/session.h"

namespace fairshare::kube {

namespace {

class Adapter {
 public:
  Adapter(ApiAccess access, const std::vector<std::string>& scheduler_names, Client daemon)
      : daemon_(std::move(daemon)),
        api_(std::move(access)),
        mirror_(api_, scheduler_names),
        actions_(api_, mirror_) {}

  absl::Status Run(AdapterState& state) {
    while (!state.must_stop) {
      api_.Wait(std::clamp(next_step_ - SteadyNow(), absl::ZeroDuration(), kLongestWait) +
                    (has_news_ ? absl::ZeroDuration() : kLongestWait),
                bell_.descriptor());
      bell_.Clear();
      has_news_ = SteadyNow() < next_step_;
      if (has_news_) continue;
      const absl::Time began = SteadyNow();
      const absl::Status status = Step();
      // Changes that come close together are taken in one step, and bindings get their share of the
      // time.
      next_step_ = SteadyNow() + (status.ok() ? std::min(SteadyNow() - began, kLongestWait) +
                                                    absl::Milliseconds(5)
                                              : absl::Seconds(1));
      if (absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status)) return status;
      if (!status.ok()) StartOver(status);
      state.is_ready = session_ != nullptr && mirror_.is_current();
    }
    return absl::OkStatus();
  }

 private:
  static constexpr absl::Duration kLongestWait = absl::Milliseconds(50);

  absl::Status Step() {
    if (session_ != nullptr) return session_->Step();
    if (!mirror_.is_current()) return absl::OkStatus();
    // It also finds the daemon that leads.
    RETURN_IF_ERROR(daemon_.Kinds().status());
    ASSIGN_OR_RETURN(session_, Session::Open(daemon_, mirror_, actions_, bell_));
    spdlog::info("scheduling pods on {}", Counted(std::ssize(mirror_.machines()), "node"));
    last_failure_ = absl::OkStatus();
    return absl::OkStatus();
  }

  void StartOver(const absl::Status& failure) {
    session_.reset();
    if (std::exchange(last_failure_, failure) != failure)
      spdlog::warn("{}; trying again", Printable(failure.message()));
  }

  Client daemon_;
  Doorbell bell_;
  ApiServer api_;
  Mirror mirror_;
  PodActions actions_;
  std::unique_ptr<Session> session_;
  absl::Status last_failure_;
  absl::Time next_step_ = absl::InfinitePast();
  bool has_news_ = false;
};

}  // namespace

absl::Status RunAdapter(ApiAccess access, const std::vector<std::string>& scheduler_names,
                        const Client& daemon, AdapterState& state) {
  return Adapter(std::move(access), scheduler_names, daemon).Run(state);
}

}  // namespace fairshare::kube
