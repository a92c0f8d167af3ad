// Compares what the daemon has recorded of commands with what they really did.
#pragma once

#include "scheduler/inspect/core_view.h"
#include "server/model_node.h"

namespace fairshare {

inline void ExpectTrueRecord(const Allocation& allocation, const Truth* truth) {
  using enum EndReason;
  const AllocationFacts& facts = allocation.facts;
  const absl::Duration billed = facts.really_ended() - facts.billed_from();
  SCOPED_TRACE(absl::StrCat("allocation ", Number(facts.id), ", reason ", facts.reason));
  if (truth == nullptr) {
    EXPECT_THAT(facts.reason, testing::Not(testing::AnyOf(kCompleted, kFailed)));
    EXPECT_EQ(billed, absl::ZeroDuration()) << "it never started";
    return;
  }
  EXPECT_LT(absl::AbsDuration(billed - truth->ran), absl::Microseconds(1));
  // A gang's members share their fate.
  if (facts.reason == kCancelled || facts.reason == kRequeued ||
      (allocation.request->gang && facts.reason != kCompleted))
    return;
  EXPECT_EQ(facts.reason == kCompleted, truth->end == Truth::End::kByItself);
  if (facts.reason == kTimeLimit) {
    EXPECT_EQ(truth->end, Truth::End::kTimedOut);
  }
}

// `reported` has the allocations whose exit the daemon took from their node. Of the others it can
// know nothing.
inline void ExpectTrueRecords(const CoreView& view, const ModelNode::Starts& starts,
                              const std::set<uint64_t>& reported) {
  for (const uint64_t id : reported) {
    const auto truth = starts.find(id);
    ExpectTrueRecord(*view.allocations.Find(AllocationId{id}),
                     truth == starts.end() ? nullptr : &truth->second);
  }
}

// Unless its job allows that, an index never runs in two places at
// once.
inline void ExpectNoUnaskedOverlap(const CoreView& view, const ModelNode::Starts& starts) {
  std::map<std::pair<uint64_t, int64_t>, absl::Time> busy_until;
  for (const auto& [id, truth] : starts) {
    const RequestSpec& request = view.allocations.Find(AllocationId{id})->request->spec;
    if (request.requeue == Requeue::kAlways) continue;
    absl::Time& until = busy_until[{std::get<0>(truth.attempt), std::get<1>(truth.attempt)}];
    EXPECT_GE(truth.started, until) << "allocation " << id << " ran beside an earlier attempt";
    until = truth.started + truth.ran;
  }
}

}  // namespace fairshare
