#include "scheduler/lifecycle/gangs.h"

#include <utility>

#include "scheduler/lifecycle/allocations.h"

namespace fairshare {

void StopRestOfGang(State& state, const Allocation& ended) {
  Request& gang = *ended.request;
  const EndReason cause = ended.facts.reason;
  if (gang.running == 0 || (!IsLoss(cause) && !IsFailure(cause))) return;
  if (std::exchange(gang.breaking, true)) return;
  EndReason reason = IsLoss(cause) ? EndReason::kGangBroken : EndReason::kGangFailed;
  // These befall all members alike.
  if (cause == EndReason::kPreempted || cause == EndReason::kTimeLimit) reason = cause;
  for (Allocation* const member : AllocationsOf(state, gang)) Stop(state, *member, reason);
}

void RegroupGang(State& state, Request& gang) {
  gang.breaking = false;
  gang.first_member = gang.last_member = {};
  if (gang.reruns.empty() || !gang.app->live()) return;
  const Attempt attempt = gang.reruns.begin()->second;
  RequestProgress& progress = gang.progress;
  for (int64_t index = progress.next_index - gang.spec.number; index < progress.next_index;
       ++index) {
    if (!gang.reruns.contains(index)) SetRerun(state, gang, index, attempt);
  }
  if (gang.spec.mode == RequestMode::kKeep) return;
  gang.app->finished -= std::exchange(progress.finished, 0);
  gang.app->failed -= std::exchange(progress.failed, 0);
}

}  // namespace fairshare
