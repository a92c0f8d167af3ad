#include "store/usage.h"

#include "base/duration.h"
#include "base/status.h"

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
}

void EncodeUsage(const Stint& stint, absl::Time until, Wire& wire) {
  EncodeHolding(*stint.allocation, stint.queue, stint.from, wire);
  wire.Double(Out::kEndedFieldNumber, UnixSeconds(until));
}

absl::StatusOr<absl::Time> ReadUsage(
    Journal& journal, absl::Time since,
    absl::FunctionRef<absl::Status(const v1::UsageRecord&)> visit) {
  v1::UsageRecord record;
  const auto visit_stored = [&](const RecordKey& /*key*/, absl::string_view value) {
    if (!record.ParseFromArray(value.data(), static_cast<int>(value.size())))
      return absl::DataLossError("the store is damaged: a usage record cannot be read");
    return record.ended() >= UnixSeconds(since) ? visit(record) : absl::OkStatus();
  };
  uint64_t archived_through = 0;
  // Gathered first, as compaction waits for this and the reader may be slow.
  std::string recent;
  RETURN_IF_ERROR(journal.ReadRecentUsage(archived_through, recent));
  RETURN_IF_ERROR(journal.ReadArchive(since, archived_through, visit_stored));
  RETURN_IF_ERROR(
      ForEachRecord(recent, [&](const RecordKey& key, std::optional<absl::string_view> value) {
        return visit_stored(key, *value);
      }));
  return journal.usage_complete_since();
}

}  // namespace fairshare
