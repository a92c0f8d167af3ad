// The part of the Session that finds out, at its start, which allocation belongs to which pod.
#include <algorithm>

#include "base/duration.h"
#include "fairshare/v1/query_service.pb.h"
#include "kube/session.h"

namespace fairshare::kube {

namespace {

bool IsLeaving(const v1::Allocation& allocation) {
  return allocation.has_notice() || allocation.state() == v1::ALLOCATION_STATE_STOPPING;
}

bool HasSizeOf(const v1::Allocation& allocation, const Amounts& size) {
  const v1::Request request = RequestFor(size);
  return std::ranges::all_of(request.resources(), [&](const auto& wanted) {
    const auto granted = allocation.resources().find(wanted.first);
    return wanted.second == (granted == allocation.resources().end() ? 0 : granted->second);
  });
}

// Allocations of one app and size on a node are alike, so only the order in which pods take them
// matters. One that is being stopped must not fall to a healthy pod while there is another for
// that.
int TurnOf(const Pod& pod) {
  if (pod.stage == Pod::kUnplaced) return 3;
  if (pod.is_over()) return 2;
  return pod.facts.is_terminating ? 1 : 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Open(Client client, Mirror& mirror,
                                                       PodActions& actions, const Doorbell& bell) {
  ASSIGN_OR_RETURN(const auto caller, client.Call<v1::GetCallerResponse>(v1::GetCallerRequest()));
  if (caller.role() != "admin")
    return absl::PermissionDeniedError(
        "it speaks for nodes and for every namespace, so it needs an admin token");
  ASSIGN_OR_RETURN(const auto cluster,
                   client.Call<v1::GetClusterResponse>(v1::GetClusterRequest()));
  std::set<std::string> kinds = {"pods"};
  for (const v1::ResourceKind& kind : cluster.kinds()) kinds.insert(kind.name());
  std::unique_ptr<Session> session(
      new Session(std::move(client), std::move(kinds), mirror, actions, bell));
  RETURN_IF_ERROR(session->TakeOver());
  return session;
}

absl::Status Session::TakeOverApps() {
  v1::ListAppsRequest request;
  request.add_states(v1::APP_STATE_PENDING);
  request.add_states(v1::APP_STATE_RUNNING);
  (*request.mutable_labels())[kClusterLabel] = "pods";
  ASSIGN_OR_RETURN(const auto list, client_.List<v1::ListAppsResponse>(request));
  std::vector<std::pair<Workload*, const v1::App*>> found;
  std::set<std::string> seen;
  for (const v1::App& app : list.apps()) {
    // Any user can put those labels on an app, but only on one of their own.
    const auto key = app.labels().find(kOwnerLabel);
    if (key == app.labels().end() || !key->second.starts_with(app.user() + "/") ||
        !seen.insert(key->second).second)
      continue;
    by_app_[app.id()] = key->second;
    to_plan_.insert(key->second);
    found.emplace_back(&workloads_[key->second], &app);
  }
  return InParallel(found.size(), [&](Client& client, size_t at) {
    return found[at].first->TakeOver(client, *found[at].second);
  });
}

absl::Status Session::TakeOverNode(const Machine& machine,
                                   std::vector<v1::Allocation> allocations) {
  const std::string& node = machine.facts.name;
  std::ranges::stable_sort(allocations, {}, IsLeaving);
  for (const v1::Allocation& allocation : allocations) {
    nodes_.NoteRunning(node, allocation.id());
    if (allocation.end_reason() == v1::END_REASON_RELEASED) continue;
    // The pods of an app that was cancelled have yet to be evicted.
    if (!by_app_.contains(allocation.app_id())) {
      v1::GetAppRequest request;
      request.set_app_id(allocation.app_id());
      ASSIGN_OR_RETURN(auto whole, client_.Call<v1::GetAppResponse>(request));
      by_app_[allocation.app_id()] = (*whole.mutable_app()->mutable_labels())[kOwnerLabel];
    }
    const std::string key = by_app_[allocation.app_id()];
    Workload& workload = workloads_[key];
    to_plan_.insert(key);
    // A gang that was cut short in the middle of its bindings goes on where it was granted.
    const bool is_partly_bound = std::ranges::any_of(workload.pods, [](const auto& entry) {
      return entry.second->stage >= Pod::kBinding && !entry.second->is_over();
    });
    PodPointer best;
    for (const auto& [order, pod] : workload.pods) {
      const bool may_hold =
          pod->waits() ? is_partly_bound && IsInGang(pod->facts) && !IsLeaving(allocation)
                       : pod->node == node &&
                             pod->facts.ended.value_or(absl::InfiniteFuture()) + absl::Seconds(1) >=
                                 TimeAt(allocation.granted());
      if (may_hold && pod->allocation == 0 && (best == nullptr || TurnOf(*pod) < TurnOf(*best)) &&
          HasSizeOf(allocation, pod->facts.size))
        best = pod;
    }
    if (best == nullptr) {
      if (workload.app_id() == allocation.app_id()) workload.Release(allocation.id());
    } else if (best->waits()) {
      Assign(key, {allocation}, {best});
    } else {
      Hold(best, allocation);
    }
  }
  return absl::OkStatus();
}

absl::Status Session::TakeOver() {
  for (const auto& [uid, pod] : mirror_.pods()) {
    pod->workload.clear();
    pod->allocation = 0;
    pod->is_stray = false;
    if (pod->stage == Pod::kReserved) mirror_.Place(pod, Pod::kUnplaced, "");
    mirror_.NoteChange(pod);
  }
  for (const PodPointer& pod : mirror_.TakeChangedPods()) {
    if (!pod->is_gone) mirror_.NoteChange(pod);
  }
  FollowPods();
  // After this, nothing more is granted that the lists below could miss.
  RETURN_IF_ERROR(TakeOverApps());
  v1::ListNodesRequest request;
  (*request.mutable_labels())[kClusterLabel] = "node";
  ASSIGN_OR_RETURN(auto known, client_.List<v1::ListNodesResponse>(request));
  std::vector<const Machine*> busy;
  for (v1::Node& node : *known.mutable_nodes()) {
    const Machine* const machine = mirror_.FindMachine(node.name());
    if (machine == nullptr || machine->facts.uid != (*node.mutable_labels())[kUidLabel]) {
      RETURN_IF_ERROR(nodes_.Remove(node.name()));
    } else if (node.running() > 0) {
      busy.push_back(machine);
    }
  }
  std::vector<std::vector<v1::Allocation>> held(busy.size());
  RETURN_IF_ERROR(InParallel(busy.size(), [&](Client& client, size_t at) {
    v1::ListAllocationsRequest of_node;
    of_node.set_node(busy[at]->facts.name);
    ASSIGN_OR_RETURN(const auto list, client.List<v1::ListAllocationsResponse>(of_node));
    held[at].assign(list.allocations().begin(), list.allocations().end());
    return absl::OkStatus();
  }));
  for (size_t at = 0; at < busy.size(); ++at)
    RETURN_IF_ERROR(TakeOverNode(*busy[at], std::move(held[at])));
  for (const auto& [name, machine] : mirror_.machines()) to_offer_.insert(name);
  return FollowNodes();
}

}  // namespace fairshare::kube
