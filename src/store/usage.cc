#include "store/usage.h"

#include "api/specs.h"
#include "base/duration.h"
#include "base/status.h"
#include "scheduler/inspect/causes.h"

namespace fairshare {
namespace {

using Out = v1::UsageRecord;

void EncodeHolding(const Allocation& allocation, const std::string& queue, absl::Time from,
                   Wire& wire) {
  const AppFacts& app = allocation.request->app->facts;
  wire.Integer(Out::kAllocationIdFieldNumber, allocation.facts.id);
  wire.Integer(Out::kAppIdFieldNumber, app.id);
  wire.Text(Out::kAppFieldNumber, app.settings.name);
  wire.Text(Out::kUserFieldNumber, app.settings.user);
  wire.Text(Out::kQueueFieldNumber, queue);
  wire.Text(Out::kNodeFieldNumber, allocation.node->facts.spec.name);
  wire.Amounts(Out::kResourcesFieldNumber, allocation.request->spec.resources);
  if (const Terms* const terms = allocation.facts.terms.get())
    wire.Amounts(Out::kResourcesFieldNumber, terms->models);
  wire.Texts(Out::kLabelsFieldNumber, app.settings.labels);
  wire.Double(Out::kGrantedFieldNumber, UnixSeconds(allocation.facts.granted));
  if (from != allocation.facts.granted) wire.Double(Out::kStartedFieldNumber, UnixSeconds(from));
}

}  // namespace

void EncodeUsage(const Allocation& allocation, Wire& wire) {
  const AllocationFacts& facts = allocation.facts;
  EncodeHolding(allocation, allocation.request->app->facts.queue, facts.billed_from(), wire);
  if (facts.state == AllocationState::kEnded)
    wire.Double(Out::kEndedFieldNumber,
                UnixSeconds(std::max(facts.really_ended(), facts.billed_from())));
  wire.Integer(Out::kEndReasonFieldNumber, facts.reason);
  wire.Integer(Out::kExitCodeFieldNumber, facts.exit_code);
  wire.Text(Out::kRequestFieldNumber, allocation.request->spec.name);
  wire.Integer(Out::kIndexFieldNumber, facts.index);
  wire.Integer(Out::kAttemptFieldNumber, facts.attempt);
  wire.Integer(Out::kGivenUpFieldNumber, facts.given_up);
  if (facts.reason != EndReason::kCompleted && facts.reason != EndReason::kReleased)
    wire.Text(Out::kCauseFieldNumber, CauseOf(allocation));
  const NodeReport* const report = facts.report.get();
  if (report == nullptr) return;
  wire.Integer(Out::kSignalFieldNumber, report->signal);
  if (report->use == Use()) return;
  v1::Use use;
  ToProto(report->use, use);
  wire.Nested(Out::kUseFieldNumber, [&] { wire.Merge(use); });
}

void EncodeUsage(const Stint& stint, absl::Time until, Wire& wire) {
  EncodeHolding(*stint.allocation, stint.queue, stint.from, wire);
  wire.Double(Out::kEndedFieldNumber, UnixSeconds(until));
}

}  // namespace fairshare
