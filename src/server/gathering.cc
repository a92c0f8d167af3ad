#include "server/gathering.h"

#include "base/limits.h"
#include "base/status.h"
#include "base/steady_clock.h"
#include "base/text.h"

namespace fairshare {

namespace {

constexpr size_t kMostBytesOfRound = size_t{15} << 20;
constexpr size_t kOverheadOfPart = 256;
constexpr absl::Duration kLongestGather = absl::Seconds(10);
// For a member whose answer was lost.
constexpr absl::Duration kRoundIsKeptFor = absl::Seconds(30);

}  // namespace

absl::StatusOr<Gathering::Round*> Gathering::Join(uint64_t owner,
                                                  const v1::GatherRequest& request) {
  RETURN_IF_ERROR(CheckName("the key", request.key()));
  if (request.members() > limits::kGatheredMembers)
    return Invalid("there are more than the limit of ", limits::kGatheredMembers, " members");
  if (request.member() < 0 || request.member() >= request.members())
    return Invalid("member ", request.member(), " is not one of ", request.members());
  const size_t bytes = request.part().size() + kOverheadOfPart;
  if (bytes_by_owner_[owner] + bytes > limits::of_user::kBytes)
    return TooBusy("the user's apps are gathering too much at once");
  Round& round = rounds_
                     .try_emplace({request.app_id(), request.key()},
                                  Round{.owner = owner, .members = request.members()})
                     .first->second;
  round.last_asked = SteadyNow();
  if (round.members != request.members())
    return Invalid("another member has said that there are ", round.members);
  if (round.parts.contains(request.member())) return &round;
  if (round.bytes + bytes > kMostBytesOfRound)
    return Invalid("the parts are above the limit of 15 MiB in all");
  round.parts[request.member()] = request.part();
  round.bytes += bytes;
  bytes_by_owner_[owner] += bytes;
  return &round;
}

void Gathering::Add(uint64_t owner, const v1::GatherRequest& request, v1::GatherResponse& response,
                    Done done) {
  const std::lock_guard lock(mutex_);
  const absl::StatusOr<Round*> joined = Join(owner, request);
  if (!joined.ok()) {
    done(joined.status());
    return;
  }
  Round& round = **joined;
  round.callers.push_back({&response, std::move(done), SteadyNow() + kLongestGather});
  if (std::ssize(round.parts) < round.members) return;
  for (const Caller& caller : std::exchange(round.callers, {})) {
    for (const auto& [member, part] : round.parts) caller.response->add_parts(part);
    caller.done(absl::OkStatus());
  }
}

void Gathering::Close() {
  const std::lock_guard lock(mutex_);
  for (auto& [key, round] : rounds_) {
    for (const Caller& caller : std::exchange(round.callers, {})) caller.done(absl::OkStatus());
  }
}

void Gathering::Expire(absl::Time now) {
  // The loop must not wait while a large round is copied.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || now < next_expiry_) return;
  next_expiry_ = now + absl::Seconds(1);
  for (auto at = rounds_.begin(); at != rounds_.end();) {
    Round& round = at->second;
    std::erase_if(round.callers, [&](const Caller& caller) {
      if (caller.until <= now) caller.done(absl::OkStatus());
      return caller.until <= now;
    });
    const bool is_old = round.last_asked + kRoundIsKeptFor <= now;
    if (is_old) bytes_by_owner_[round.owner] -= round.bytes;
    if (is_old && bytes_by_owner_[round.owner] == 0) bytes_by_owner_.erase(round.owner);
    at = is_old ? rounds_.erase(at) : std::next(at);
  }
}

}  // namespace fairshare
