#include "api/orders.h"

#include "api/specs.h"
#include "api/to_proto.h"
#include "api/wire.h"
#include "base/duration.h"

namespace fairshare {
namespace {

void DescribeCommand(const CoreView& view, const Allocation& allocation, v1::StartOrder& out) {
  const Request& request = *allocation.request;
  ToProto(*request.spec.command, *out.mutable_command());
  out.set_app(request.app->facts.settings.name);
  out.set_from_admin(request.app->facts.settings.from_admin);
  if (!request.gang) return;
  v1::GangPlace& place = *out.mutable_gang();
  place.set_size(request.shape->members);
  place.set_rank(allocation.facts.index % place.size());
  // A gang's members are granted one after another, by index.
  const Allocation* const leader =
      view.allocations.Find(AllocationId{Number(allocation.facts.id) - place.rank()});
  if (leader == nullptr) return;
  const NodeSpec& node = leader->node->facts.spec;
  place.set_leader_address(node.address.empty() ? node.name : node.address);
  constexpr int kFirstLeaderPort = 20'000;
  constexpr int kLeaderPorts = 10'000;
  place.set_leader_port(request.shape->ports > 0
                            ? leader->facts.heavy.get()->ports.ranges().front().first
                            : kFirstLeaderPort +
                                  static_cast<int>(Number(leader->facts.id) % kLeaderPorts));
}

// What Describe gives for one that runs, with nothing heavy and no notice.
void EncodePlain(const Allocation& allocation, Wire& wire) {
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
}

void EncodeStart(const CoreView& view, const Allocation& allocation, TokenOfApp token_of,
                 Wire& wire) {
  using Out = v1::StartOrder;
  const Request& request = *allocation.request;
  wire.Nested(Out::kAllocationFieldNumber, [&] {
    if (allocation.facts.heavy.get() == nullptr && allocation.facts.notice.get() == nullptr) {
      EncodePlain(allocation, wire);
      return;
    }
    v1::Allocation described;
    Describe(view, allocation, described);
    wire.Merge(described);
  });
  wire.Text(Out::kUserFieldNumber, request.app->facts.settings.user);
  if (request.spec.time_limit)
    wire.Double(Out::kTimeLimitSecondsFieldNumber, absl::ToDoubleSeconds(*request.spec.time_limit));
  wire.Double(Out::kGraceSecondsFieldNumber,
              absl::ToDoubleSeconds(request.leaf->settings.contention.grace));
  if (request.spec.command == nullptr) return;
  v1::StartOrder command;
  DescribeCommand(view, allocation, command);
  command.set_app_token(token_of(*request.app));
  wire.Merge(command);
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
}

v1::HeartbeatResponse DescribeOrders(const CoreView& view, const Node& node, const Orders& orders,
                                     TokenOfApp token_of) {
  std::string encoded;
  EncodeOrders(view, node, orders, token_of, encoded);
  v1::HeartbeatResponse response;
  response.ParseFromString(encoded);
  return response;
}

}  // namespace fairshare
