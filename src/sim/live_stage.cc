#include "sim/live_stage.h"

#include <algorithm>
#include <numeric>

#include "api/specs.h"
#include "base/duration.h"
#include "fairshare/v1/query_service.pb.h"
#include "fairshare/v1/report.pb.h"

namespace fairshare {
namespace {

constexpr absl::Duration kPollPause = absl::Milliseconds(1);
// A daemon that others keep busy may never settle.
constexpr absl::Duration kLongestSettling = absl::Seconds(30);

void MoveExits(std::vector<Exit>& exits, google::protobuf::RepeatedPtrField<v1::Exit>& out) {
  for (const Exit& exit : std::exchange(exits, {})) {
    v1::Exit& sent = *out.Add();
    sent.set_allocation_id(Number(exit.allocation));
    sent.set_exit_code(exit.code);
  }
}

bool IsRefusal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsNotFound(status) ||
         absl::IsFailedPrecondition(status) || absl::IsPermissionDenied(status);
}

}  // namespace

absl::Status LiveStage::IntroduceKinds(const Scenario& scenario) {
  kinds_ = scenario.kinds;
  ASSIGN_OR_RETURN(KindTable known, client_.Kinds());
  for (const ScenarioNodes& nodes : scenario.nodes) {
    const int before = known.size();
    RETURN_IF_ERROR(known.Learn(nodes.spec.capacity));
    if (known.size() == before) continue;
    v1::RegisterNodesRequest hello;
    ToProto(nodes.spec, *hello.add_nodes());
    hello.mutable_nodes(0)->set_name(nodes.copies.NameOf(0));
    RETURN_IF_ERROR(client_.Call<v1::RegisterNodesResponse>(hello).status());
    v1::UnregisterNodeRequest goodbye;
    goodbye.set_node(nodes.copies.NameOf(0));
    RETURN_IF_ERROR(client_.Call<v1::UnregisterNodeResponse>(goodbye).status());
  }
  return absl::OkStatus();
}

absl::Status LiveStage::AdvanceTo(absl::Duration time) {
  const absl::Time due = started_ + time / speed_;
  do {
    absl::SleepFor(std::min(due, next_beat_) - absl::Now());
    if (absl::Now() >= next_beat_) RETURN_IF_ERROR(BeatAll());
  } while (absl::Now() < due);
  return absl::OkStatus();
}

absl::Status LiveStage::Submit(const AppSpec& app, Submission& outcome) {
  v1::SubmitAppRequest request;
  ToProto(app, request);
  if (request.has_begin()) request.set_begin(UnixSeconds(started_) + request.begin() / speed_);

  request.set_retry_key(absl::StrCat(run_key_, "-", ++submitted_));
  const auto response = client_.Call<v1::SubmitAppResponse>(request);
  if (!response.ok()) {
    outcome = response.status();
    return IsRefusal(response.status()) ? absl::OkStatus() : response.status();
  }
  outcome = AppId{response->app().id()};
  auto& ordinals = apps_[*outcome];
  for (uint32_t ordinal = 0; ordinal < app.requests.size(); ++ordinal)
    ordinals[app.requests[ordinal].name] = ordinal;
  return absl::Now() >= next_beat_ ? BeatAll() : absl::OkStatus();
}

absl::Status LiveStage::Cancel(AppId app) {
  v1::CancelAppRequest request;
  request.set_app_id(Number(app));
  return client_.Call<v1::CancelAppResponse>(request).status();
}

absl::Status LiveStage::Move(AppId app, const std::string& queue, absl::Status& refusal) {
  v1::MoveAppRequest request;
  request.set_app_id(Number(app));
  request.set_queue(queue);
  refusal = client_.Call<v1::MoveAppResponse>(request).status();
  return IsRefusal(refusal) ? absl::OkStatus() : refusal;
}

absl::Status LiveStage::Reload(const Config& /*config*/, absl::Status& refusal) {
  refusal = WrongState("the daemon's own queue file applies");
  return absl::OkStatus();
}

absl::Status LiveStage::SetHeld(AppId app, bool held, absl::Status& refusal) {
  v1::UpdateAppRequest request;
  request.set_app_id(Number(app));
  request.set_held(held);
  refusal = client_.Call<v1::UpdateAppResponse>(request).status();
  return IsRefusal(refusal) ? absl::OkStatus() : refusal;
}

absl::Status LiveStage::Book(const Booking& /*booking*/, absl::Status& refusal) {
  refusal = WrongState("a daemon's nodes are booked only by `fairshare booking add`");
  return absl::OkStatus();
}

absl::Status LiveStage::Join(const std::vector<NodeSpec>& nodes) {
  std::vector<size_t> joining;
  for (const NodeSpec& node : nodes) {
    joining.push_back(nodes_by_name_[node.name] = nodes_.size());
    nodes_.push_back({.spec = node});
    nodes_.back().spec.boot_id = run_key_;
  }
  RETURN_IF_ERROR(Register(joining));
  return Beat(joining);
}

absl::Status LiveStage::Register(const std::vector<size_t>& nodes) {
  v1::RegisterNodesRequest request;
  for (const size_t index : nodes) {
    PlayedNode& node = nodes_[index];
    v1::NodeRegistration& registration = *request.add_nodes();
    ToProto(node.spec, registration);
    registration.set_order_cursor(node.order_cursor);
    for (const auto& [id, resources] : node.running) {
      v1::RunningAllocation& running = *registration.add_running();
      running.set_allocation_id(id);
      CopyMap(resources, *running.mutable_resources());
    }
    MoveExits(node.exits, *registration.mutable_exits());
    registration.set_sequence(++node.sequence);
    if (request.nodes_size() < limits::kNodesPerMessage && index != nodes.back()) continue;
    ASSIGN_OR_RETURN(const auto response, client_.Call<v1::RegisterNodesResponse>(request));
    interval_ = absl::Seconds(response.heartbeat_interval_seconds());
    next_beat_ = std::min(next_beat_, absl::Now() + interval_);
    request.Clear();
  }
  return absl::OkStatus();
}

absl::Status LiveStage::Lose(size_t node) {
  nodes_[node].lost = true;
  v1::UnregisterNodeRequest request;
  request.set_node(nodes_[node].spec.name);
  return client_.Call<v1::UnregisterNodeResponse>(request).status();
}

absl::Status LiveStage::Finish(const std::vector<StagedGrant>& grants) {
  std::vector<size_t> nodes;
  for (const StagedGrant& grant : grants) {
    PlayedNode& node = nodes_[grant.node];
    if (node.running.erase(Number(grant.id)) == 0) continue;
    // At a higher speed the daemon's own clock has not reached the limit, so the node fails it.
    constexpr int32_t kTimedOut = 124;
    node.exits.push_back({grant.id, grant.overran ? kTimedOut : 0});
    nodes.push_back(grant.node);
  }
  return Beat(std::move(nodes));
}

absl::Status LiveStage::BeatAll() {
  next_beat_ = absl::Now() + interval_;
  std::vector<size_t> all(nodes_.size());
  std::iota(all.begin(), all.end(), 0);
  return Beat(std::move(all));
}

absl::Status LiveStage::Beat(std::vector<size_t> nodes) {
  std::erase_if(nodes, [&](size_t index) { return nodes_[index].lost; });
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  v1::StreamHeartbeatsRequest request;
  for (const size_t index : nodes) {
    PlayedNode& node = nodes_[index];
    v1::HeartbeatRequest& heartbeat = *request.add_heartbeats();
    heartbeat.set_node(node.spec.name);
    heartbeat.set_sequence(++node.sequence);
    heartbeat.set_order_cursor(node.order_cursor);
    MoveExits(node.exits, *heartbeat.mutable_exits());
    if (request.heartbeats_size() < limits::kNodesPerMessage && index != nodes.back()) continue;
    RETURN_IF_ERROR(Exchange(request));
    request.Clear();
  }
  if (to_resync_.empty()) return absl::OkStatus();
  nodes = std::exchange(to_resync_, {});
  RETURN_IF_ERROR(Register(nodes));
  return Beat(std::move(nodes));
}

// Pushes that the daemon sent earlier arrive before the answer.
absl::Status LiveStage::Exchange(const v1::StreamHeartbeatsRequest& request) {
  if (stream_ == nullptr) stream_ = client_.OpenHeartbeatStream();
  stream_->Write(request);
  ++sent_;
  v1::StreamHeartbeatsResponse response;
  while (response.answered() < sent_) {
    RETURN_IF_ERROR(stream_->Read(response));
    for (const v1::HeartbeatResponse& orders : response.nodes()) RETURN_IF_ERROR(Obey(orders));
  }
  return absl::OkStatus();
}

absl::Status LiveStage::Obey(const v1::HeartbeatResponse& orders) {
  const size_t index = nodes_by_name_.at(orders.node());
  PlayedNode& node = nodes_[index];
  if (node.lost) return absl::OkStatus();
  if (orders.resync() && std::ranges::count(to_resync_, index) == 0) to_resync_.push_back(index);
  if (!orders.resync() && !orders.error().empty()) return absl::InternalError(orders.error());
  for (const v1::StartOrder& order : orders.start()) {
    const v1::Allocation& allocation = order.allocation();
    if (allocation.id() <= node.order_cursor) continue;
    node.running[allocation.id()] = ToMap(allocation.resources());
    const auto app = apps_.find(AppId{allocation.app_id()});
    if (app == apps_.end() || !app->second.contains(allocation.request())) continue;
    news_.grants.push_back({AllocationId{allocation.id()}, app->first, index,
                            app->second[allocation.request()], allocation.attempt(),
                            allocation.index()});
    news_.grants.back().amounts =
        kinds_.ToQuantities(node.running[allocation.id()]).value_or(Quantities());
    if (order.has_time_limit_seconds())
      news_.grants.back().time_limit = absl::Seconds(order.time_limit_seconds());
  }
  for (const uint64_t id : orders.stop()) {
    node.running.erase(id);
    node.exits.push_back({AllocationId{id}});
    news_.stopped.push_back(AllocationId{id});
  }
  node.order_cursor = std::max(node.order_cursor, orders.order_cursor());
  return absl::OkStatus();
}

absl::Status LiveStage::AwaitDaemon(bool also_shares) {
  const absl::Time give_up = absl::Now() + kLongestSettling;
  while (absl::Now() < give_up) {
    ASSIGN_OR_RETURN(const auto cluster,
                     client_.Call<v1::GetClusterResponse>(v1::GetClusterRequest()));
    news_.wake = absl::InfiniteDuration();
    if (cluster.has_next_change_seconds())
      news_.wake =
          (absl::Now() - started_ + absl::Seconds(cluster.next_change_seconds()) + kPollPause) *
          speed_;
    if (cluster.settled() && (cluster.shares_fresh() || !also_shares)) break;
    if (absl::Now() >= next_beat_) RETURN_IF_ERROR(BeatAll());
    absl::SleepFor(kPollPause);
  }
  return absl::OkStatus();
}

absl::Status LiveStage::Settle(StagedNews& news) {
  RETURN_IF_ERROR(AwaitDaemon(/*also_shares=*/false));
  RETURN_IF_ERROR(Exchange({}));
  news = std::exchange(news_, {});
  return absl::OkStatus();
}

absl::Status LiveStage::Describe(v1::Report& report) {
  RETURN_IF_ERROR(BeatAll());
  RETURN_IF_ERROR(AwaitDaemon(/*also_shares=*/true));
  ASSIGN_OR_RETURN(auto queues, client_.List<v1::ListQueuesResponse>(v1::ListQueuesRequest()));
  ASSIGN_OR_RETURN(auto apps, client_.List<v1::ListAppsResponse>(v1::ListAppsRequest()));
  ASSIGN_OR_RETURN(auto nodes, client_.List<v1::ListNodesResponse>(v1::ListNodesRequest()));
  report.mutable_queues()->Swap(queues.mutable_queues());
  report.mutable_apps()->Swap(apps.mutable_apps());
  report.mutable_nodes()->Swap(nodes.mutable_nodes());
  return absl::OkStatus();
}

absl::Status LiveStage::CleanUp() {
  for (const auto& [app, requests] : apps_) RETURN_IF_ERROR(Cancel(app));
  for (size_t node = 0; node < nodes_.size(); ++node) RETURN_IF_ERROR(Lose(node));
  return absl::OkStatus();
}

}  // namespace fairshare
