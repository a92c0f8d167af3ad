#include "store/usage.h"

#include "absl/container/flat_hash_map.h"
#include "base/duration.h"
#include "base/status.h"
#include "store/loader.h"

namespace fairshare {

void EncodeUsage(const AllocationFacts& allocation, const AppFacts& app, const RequestSpec& request,
                 const std::string& node, Wire& wire) {
  using Out = v1::UsageRecord;
  wire.Integer(Out::kAllocationIdFieldNumber, allocation.id);
  wire.Integer(Out::kAppIdFieldNumber, app.id);
  wire.Text(Out::kAppFieldNumber, app.settings.name);
  wire.Text(Out::kUserFieldNumber, app.settings.user);
  wire.Text(Out::kQueueFieldNumber, app.queue);
  wire.Text(Out::kNodeFieldNumber, node);
  wire.Amounts(Out::kResourcesFieldNumber, request.resources);
  wire.Double(Out::kGrantedFieldNumber, UnixSeconds(allocation.granted));
  if (allocation.state == AllocationState::kEnded)
    wire.Double(Out::kEndedFieldNumber, UnixSeconds(allocation.ended));
  wire.Integer(Out::kEndReasonFieldNumber, allocation.reason);
  wire.Integer(Out::kExitCodeFieldNumber, allocation.exit_code);
}

absl::Status ReadUsage(Journal& journal, absl::Time since,
                       absl::FunctionRef<absl::Status(const v1::UsageRecord&)> visit) {
  v1::UsageRecord record;
  const auto visit_stored = [&](const RecordKey& /*key*/, absl::string_view value) {
    if (!record.ParseFromArray(value.data(), static_cast<int>(value.size())))
      return absl::DataLossError("the store is damaged: a usage record cannot be read");
    return record.ended() >= UnixSeconds(since) ? visit(record) : absl::OkStatus();
  };
  uint64_t archived_through = 0;
  std::vector<std::string> recent;
  ASSIGN_OR_RETURN(const Stored stored, ReadStored([&](Journal::RecordVisitor take) {
                     return journal.Read(archived_through,
                                         [&](const RecordKey& key, absl::string_view value) {
                                           if (key.kind == RecordKind::kUsage)
                                             recent.emplace_back(value);
                                           return take(key, value);
                                         });
                   }));
  RETURN_IF_ERROR(journal.ReadArchive(since, archived_through, visit_stored));
  for (const std::string& value : recent) RETURN_IF_ERROR(visit_stored({}, value));

  absl::flat_hash_map<AppId, const AppFacts*> apps;
  absl::flat_hash_map<std::pair<AppId, uint32_t>, const RequestSpec*> requests;
  absl::flat_hash_map<NodeId, std::string> nodes;
  for (const AppFacts& app : stored.facts.apps) apps[app.id] = &app;
  for (const RequestFacts& request : stored.facts.requests)
    requests[{request.app, request.ordinal}] = &request.spec;
  for (const NodeFacts& node : stored.facts.nodes) nodes[node.id] = node.spec.name;
  for (const AllocationFacts& allocation : stored.facts.allocations) {
    if (allocation.state == AllocationState::kEnded) continue;
    std::string encoded;
    {
      Wire wire(encoded);
      EncodeUsage(allocation, *apps.at(allocation.app),
                  *requests.at({allocation.app, allocation.request}), nodes[allocation.node], wire);
    }
    record.ParseFromString(encoded);
    RETURN_IF_ERROR(visit(record));
  }
  return absl::OkStatus();
}

}  // namespace fairshare
