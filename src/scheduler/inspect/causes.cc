#include "scheduler/inspect/causes.h"

#include <array>

#include "base/duration.h"
#include "base/signals.h"
#include "base/text.h"
#include "scheduler/inspect/explain_holds.h"

namespace fairshare {

namespace {

constexpr int kBySignal = 128;
constexpr int kUsualSignals = 31;

std::string ExitText(int32_t code) {
  const bool as_shell = code > kBySignal && code <= kBySignal + kUsualSignals;
  return absl::StrCat("exited with status ", code,
                      as_shell ? absl::StrCat(", as a shell does when ",
                                              SignalName(code - kBySignal), " kills its command")
                               : "");
}

}  // namespace

std::string CauseOf(EndReason reason, int32_t exit_code) {
  constexpr std::array kCauses = {"",
                                  "completed",
                                  "",
                                  "was released",
                                  "was cancelled",
                                  "ended with its app",
                                  "ended as its app's lease ran out",
                                  "was lost with its node",
                                  "was lost to a reboot",
                                  "was lost, as its node no longer had it",
                                  "reached its time limit",
                                  "was preempted",
                                  "was stopped as its node drains",
                                  "was stopped as another member of its gang was lost",
                                  "was stopped as another member of its gang failed",
                                  "was not started by its node",
                                  "was put back in line"};
  static_assert(kCauses.size() == static_cast<size_t>(EndReason::kRequeued) + 1);
  if (reason == EndReason::kFailed) return ExitText(exit_code);
  return kCauses[std::min(static_cast<size_t>(reason), kCauses.size() - 1)];
}

std::string CauseOf(const Allocation& allocation) {
  const AllocationFacts& facts = allocation.facts;
  const NodeReport* const report = facts.report.get();
  if (report != nullptr &&
      (facts.reason == EndReason::kFailed || facts.reason == EndReason::kNotStarted)) {
    if (!report->complaint.empty()) return report->complaint;
    if (report->signal != 0) return "was killed by " + SignalName(report->signal);
  }
  std::string cause = CauseOf(facts.reason, facts.exit_code);
  const std::optional<absl::Duration>& limit = allocation.request->spec.time_limit;
  if (facts.reason == EndReason::kTimeLimit && limit) cause += " of " + DurationText(*limit);
  if (facts.reason == EndReason::kPreempted && facts.notice.get() != nullptr)
    absl::StrAppend(&cause, " ", NoticeText(*facts.notice.get()));
  if (facts.given_up) cause += ", and may not be run again";
  return cause;
}

std::string WhyEnded(const CoreView& view, const App& app) {
  const AppFacts& facts = app.facts;
  const std::string by = facts.cancellation.empty() ? "" : " " + facts.cancellation;
  if (facts.outcome == AppOutcome::kLeaseExpired) return "its lease ran out";
  if (facts.outcome == AppOutcome::kCancelled) return "it was cancelled" + by;
  if (app.failed == 0)
    return app.cancelled == 0
               ? ""
               : absl::StrCat(app.cancelled, " of its indexes ",
                              app.cancelled == 1 ? "was cancelled" : "were cancelled, the last",
                              by);
  const Allocation* const last = view.allocations.Find(app.last_failure);
  if (last == nullptr) return Counted(app.failed, "allocation") + " failed";
  const std::string& node = last->node->facts.spec.name;
  if (app.failed + app.finished + app.cancelled == 1)
    return absl::StrCat("on ", node, ", it ", CauseOf(*last));
  return absl::StrCat(
      app.failed > 1 && !last->request->gang ? absl::StrCat(app.failed, " failed; ") : "", "on ",
      node, ", index ", last->facts.index, " ", CauseOf(*last));
}

}  // namespace fairshare
