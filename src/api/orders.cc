#include "api/orders.h"

#include "api/to_proto.h"
#include "api/wire.h"
#include "base/duration.h"
#include "base/output_pattern.h"
#include "base/ranges.h"

namespace fairshare {
namespace {

void EncodeCommand(const Command& command, Wire& wire) {
  using Out = v1::Command;
  for (const std::string& argument : command.arguments)
    wire.Element(Out::kArgumentsFieldNumber, argument);
  wire.Texts(Out::kEnvironmentFieldNumber, command.environment.variables());
  wire.Text(Out::kDirectoryFieldNumber, command.directory);
  wire.Text(Out::kOutputFieldNumber, command.output);
  if (command.umask) wire.Present(Out::kUmaskFieldNumber, *command.umask);
  wire.Integer(Out::kOutputIsDefaultFieldNumber, command.output_is_default);
  wire.Integer(Out::kMergesStreamsFieldNumber, command.merges_streams);
  wire.Text(Out::kScriptFieldNumber, command.script);
  wire.Text(Out::kImageFieldNumber, command.image);
  wire.Text(Out::kErrorFieldNumber, command.error);
  wire.Integer(Out::kTruncatesOutputFieldNumber, command.truncates_output);
  wire.Texts(Out::kEnvironmentPatternsFieldNumber, command.environment_patterns);
  wire.Integer(Out::kInputFieldNumber, command.input);
  wire.Integer(Out::kFirstOnlyFieldNumber, command.first_only);
  wire.Integer(Out::kNoMpiFieldNumber, command.no_mpi);
  wire.Integer(Out::kExternalFieldNumber, command.external);
  wire.Text(Out::kStopNoteFieldNumber, command.stop_note);
  if (command.warning.signal == 0) return;
  wire.Nested(Out::kWarningFieldNumber, [&] {
    wire.Integer(v1::Warning::kSignalFieldNumber, command.warning.signal);
    wire.Double(v1::Warning::kSecondsBeforeFieldNumber,
                absl::ToDoubleSeconds(command.warning.before));
    wire.Integer(v1::Warning::kToStepsFieldNumber, command.warning.to_steps);
  });
}

// Empty unless the command asks, as it costs each member a look at all the others.
std::string NodesOfGang(const CoreView& view, const Request& gang) {
  if (std::ranges::none_of(gang.spec.command->environment_patterns,
                           [](const auto& entry) { return HasPlaceholder(entry.second, 'L'); }))
    return "";
  std::vector<std::string> names;
  for (uint64_t id = Number(gang.first_member); id <= Number(gang.last_member); ++id) {
    const Allocation* const member = view.allocations.Find(AllocationId{id});
    if (member != nullptr && member->request == &gang)
      names.push_back(member->node->facts.spec.name);
  }
  return CompressNames(names);
}

v1::GangPlace PlaceInGang(const CoreView& view, const Allocation& allocation) {
  const Shape& shape = *allocation.request->shape;
  v1::GangPlace place;
  place.set_size(shape.members);
  place.set_rank(allocation.facts.index % place.size());
  place.set_leader_id(Number(allocation.facts.id) - place.rank());
  place.set_nodes(NodesOfGang(view, *allocation.request));
  for (const Allocation* const other : allocation.node->allocations) {
    if (other->request != allocation.request || other->facts.heavy.get() == nullptr) continue;
    for (const auto& [id, thousandths] : other->facts.heavy.get()->devices)
      place.add_devices_on_node(id);
  }
  // A gang's members are granted one after another, by index.
  const Allocation* const leader = view.allocations.Find(AllocationId{place.leader_id()});
  if (leader == nullptr) return place;
  const NodeSpec& node = leader->node->facts.spec;
  place.set_leader_address(node.address.empty() ? node.name : node.address);
  constexpr int kFirstLeaderPort = 20'000;
  constexpr int kLeaderPorts = 10'000;
  place.set_leader_port(shape.ports > 0
                            ? leader->facts.heavy.get()->ports.ranges().front().first
                            : kFirstLeaderPort +
                                  static_cast<int>(Number(leader->facts.id) % kLeaderPorts));
  return place;
}

// What Describe gives for one that runs.
void EncodeRunning(const Allocation& allocation, Wire& wire) {
  using Out = v1::Allocation;
  const AllocationFacts& facts = allocation.facts;
  wire.Integer(Out::kIdFieldNumber, facts.id);
  wire.Integer(Out::kAppIdFieldNumber, facts.app);
  wire.Text(Out::kRequestFieldNumber, allocation.request->spec.name);
  wire.Integer(Out::kIndexFieldNumber, facts.index);
  wire.Integer(Out::kAttemptFieldNumber, facts.attempt);
  wire.Text(Out::kNodeFieldNumber, allocation.node->facts.spec.name);
  wire.Text(Out::kAddressFieldNumber, allocation.node->facts.spec.address);
  wire.Amounts(Out::kResourcesFieldNumber, allocation.request->spec.resources);
  wire.Integer(Out::kStateFieldNumber, v1::ALLOCATION_STATE_RUNNING);
  wire.Double(Out::kGrantedFieldNumber, UnixSeconds(facts.granted));
  if (allocation.under_notice()) {
    v1::Notice notice;
    Describe(*facts.notice.get(), notice);
    wire.Nested(Out::kNoticeFieldNumber, [&] { wire.Merge(notice); });
  }
  const HeavyResources* const heavy = facts.heavy.get();
  if (heavy == nullptr) return;
  for (const auto& [id, thousandths] : heavy->devices) wire.Element(Out::kDevicesFieldNumber, id);
  for (const auto [first, last] : heavy->ports.ranges()) {
    for (int port = first; port <= last; ++port) wire.Present(Out::kPortsFieldNumber, port);
  }
  for (const auto& [name, volume] : heavy->volumes) wire.Element(Out::kVolumesFieldNumber, name);
}

void EncodeStart(const CoreView& view, const Allocation& allocation, TokenOfApp token_of,
                 Wire& wire) {
  using Out = v1::StartOrder;
  const Request& request = *allocation.request;
  wire.Nested(Out::kAllocationFieldNumber, [&] { EncodeRunning(allocation, wire); });
  wire.Text(Out::kUserFieldNumber, request.app->facts.settings.user);
  if (request.spec.time_limit)
    wire.Double(Out::kTimeLimitSecondsFieldNumber, absl::ToDoubleSeconds(*request.spec.time_limit));
  wire.Double(Out::kGraceSecondsFieldNumber,
              absl::ToDoubleSeconds(request.leaf->settings.contention.grace));
  if (request.spec.command == nullptr) return;
  wire.Nested(Out::kCommandFieldNumber, [&] { EncodeCommand(*request.spec.command, wire); });
  wire.Text(Out::kAppFieldNumber, request.app->facts.settings.name);
  wire.Integer(Out::kFromAdminFieldNumber, request.app->facts.settings.from_admin);
  wire.Text(Out::kAppTokenFieldNumber, token_of(*request.app));
  if (request.gang)
    wire.Nested(Out::kGangFieldNumber, [&] { wire.Merge(PlaceInGang(view, allocation)); });
}

}  // namespace

void EncodeOrders(const CoreView& view, const Node& node, const Orders& orders, TokenOfApp token_of,
                  std::string& out) {
  using Out = v1::HeartbeatResponse;
  Wire wire(out);
  wire.Text(Out::kNodeFieldNumber, node.facts.spec.name);
  for (const Allocation* const allocation : orders.start)
    wire.Nested(Out::kStartFieldNumber, [&] { EncodeStart(view, *allocation, token_of, wire); });
  const auto list = [&](int field, const std::vector<AllocationId>& ids) {
    if (ids.empty()) return;
    wire.Nested(field, [&] {
      for (const AllocationId id : ids) wire.Varint(Number(id));
    });
  };
  list(Out::kStopFieldNumber, orders.stop);
  wire.Integer(Out::kOrderCursorFieldNumber, orders.cursor);
  wire.Integer(Out::kResyncFieldNumber, node.must_register);
  wire.Integer(Out::kMoreFieldNumber, orders.more);
  list(Out::kWarnFieldNumber, orders.warn);
  for (const Allocation* const allocation : orders.limits) {
    wire.Nested(Out::kLimitsFieldNumber, [&] {
      wire.Integer(v1::LimitOrder::kAllocationIdFieldNumber, allocation->facts.id);
      wire.Double(v1::LimitOrder::kTimeLimitSecondsFieldNumber,
                  absl::ToDoubleSeconds(*allocation->request->spec.time_limit));
    });
  }
}

v1::HeartbeatResponse DescribeOrders(const CoreView& view, const Node& node, const Orders& orders,
                                     TokenOfApp token_of) {
  std::string encoded;
  EncodeOrders(view, node, orders, token_of, encoded);
  v1::HeartbeatResponse response;
  std::ignore = response.ParseFromString(encoded);
  return response;
}

}  // namespace fairshare
