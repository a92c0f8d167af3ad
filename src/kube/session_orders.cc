// The part of the Session that turns the daemon's orders into bindings and evictions, and reports
// what ends.
#include <algorithm>

#include "absl/time/clock.h"
#include "base/duration.h"
#include "base/steady_clock.h"
#include "kube/session.h"

namespace fairshare::kube {

void Session::Obey(const v1::HeartbeatResponse& orders) {
  for (const v1::StartOrder& order : orders.start()) Start(order.allocation());
  // A pod has a grace period of its own, which the eviction starts.
  for (const uint64_t id : orders.warn()) {
    if (grants_.contains(id)) Preempt(orders.node(), id);
  }
  for (const uint64_t id : orders.stop())
    Stop(orders.node(), id, "fairshare has stopped it; `fairshare allocations` says why");
}

void Session::Start(const v1::Allocation& allocation) {
  const auto key = by_app_.find(allocation.app_id());
  Workload* const workload = key == by_app_.end() ? nullptr : &workloads_[key->second];
  if (workload == nullptr || workload->app_id() != allocation.app_id()) {
    v1::Exit exit;
    exit.set_allocation_id(allocation.id());
    exit.set_never_started(true);
    exit.set_refusal("this node runs only pods");
    nodes_.Report(allocation.node(), exit);
    return;
  }
  to_plan_.insert(key->second);
  Workload::Ask* const ask = workload->FindAsk(allocation.request());
  if (ask == nullptr) {
    workload->Release(allocation.id());
    return;
  }
  ++ask->granted;
  ask->gathered.push_back(allocation);
  if (ask->is_gang && ask->granted < ask->count) return;
  const std::vector<v1::Allocation> allocations = std::exchange(ask->gathered, {});
  Pods pods;
  for (; pods.size() < allocations.size() && !ask->pods.empty(); ask->pods.pop_front()) {
    const PodPointer& pod = ask->pods.front();
    if ((ask->adopts ? !pod->is_over() : pod->waits()) && pod->workload == key->second)
      pods.push_back(pod);
  }
  if (ask->is_gang || ask->adopts) workload->Forget(allocation.request());
  Assign(key->second, allocations, pods);
}

// All or none. The daemon does not know every rule, and the cluster may have changed since it was
// asked.
void Session::Assign(const std::string& key, const std::vector<v1::Allocation>& allocations,
                     const Pods& pods) {
  bool all_fit = pods.size() == allocations.size();
  for (size_t at = 0; all_fit && at < pods.size() && pods[at]->stage != Pod::kBound; ++at) {
    const std::string& node = allocations[at].node();
    const std::string obstacle = fit_.FindObstacle(pods[at]->facts, node);
    all_fit = obstacle.empty();
    if (all_fit)
      mirror_.Place(pods[at], Pod::kReserved, node);
    else
      pods[at]->SetBack(
          {absl::StrCat("it was given ", node, ", which ", obstacle, " then ruled out")},
          absl::Milliseconds(100));
  }
  for (size_t at = 0; at < allocations.size(); ++at) {
    if (all_fit) {
      Hold(pods[at], allocations[at]);
      if (pods[at]->stage == Pod::kReserved && !IsInGang(pods[at]->facts))
        actions_.Bind({pods[at]});
      continue;
    }
    workloads_[key].Release(allocations[at].id());
    if (at < pods.size() && pods[at]->stage == Pod::kReserved)
      mirror_.Place(pods[at], Pod::kUnplaced, "");
  }
}

void Session::Hold(const PodPointer& pod, const v1::Allocation& allocation) {
  pod->allocation = allocation.id();
  if (std::exchange(pod->is_stray, false)) to_offer_.insert(allocation.node());
  ++workloads_[pod->workload].allocations;
  grants_[allocation.id()] = {pod, allocation.node(), pod->facts.size, allocation.app_id(),
                              TimeAt(allocation.granted())};
  mirror_.NoteChange(pod);
}

void Session::Drop(uint64_t allocation) {
  const PodPointer pod = grants_.extract(allocation).mapped().pod;
  pod->allocation = 0;
  --workloads_[pod->workload].allocations;
  to_plan_.insert(pod->workload);
  if (pod->stage == Pod::kReserved) mirror_.Place(pod, Pod::kUnplaced, "");
}

// The daemon may know a gang only in parts, or pod by pod.
void Session::Preempt(const std::string& node, uint64_t allocation) {
  constexpr const char* kWhy = "fairshare has preempted it";
  const PodPointer pod = grants_.at(allocation).pod;
  if (const Pods gang = MustLeaveWith(*pod, workloads_[pod->workload], mirror_); gang.size() > 1) {
    actions_.EvictTogether(gang, kWhy, [refused = refused_, gang] {
      for (const PodPointer& member : gang) refused->push_back(member->allocation);
    });
  }
  Stop(node, allocation, kWhy);
}

void Session::Stop(const std::string& node, uint64_t allocation, const char* why) {
  const auto grant = grants_.find(allocation);
  if (grant != grants_.end() && grant->second.pod->stage != Pod::kReserved) {
    grant->second.must_leave = true;
    actions_.Evict(grant->second.pod, why,
                   [refused = refused_, allocation] { refused->push_back(allocation); });
    return;
  }
  if (grant != grants_.end()) Drop(allocation);
  v1::Exit exit;
  exit.set_allocation_id(allocation);
  exit.set_ran_seconds(0);
  exit.set_stopped(true);
  exit.set_interrupted(true);
  nodes_.Report(node, exit);
}

// The planner then looks elsewhere. A stop for any other cause stands, and its order is fetched
// again.
void Session::TakeRefusedEvictions() {
  const absl::Time now = SteadyNow();
  for (const uint64_t id : std::exchange(*refused_, {})) {
    const auto grant = grants_.find(id);
    if (grant == grants_.end()) continue;
    grant->second.must_leave = false;
    nodes_.Protect(grant->second.node, id);
    to_ask_again_.emplace(now + absl::Seconds(5), grant->second.node);
  }
  while (!to_ask_again_.empty() && to_ask_again_.begin()->first <= now)
    nodes_.RegisterAgain(to_ask_again_.extract(to_ask_again_.begin()).mapped());
}

absl::Status Session::RemoveNode(const std::string& node) {
  std::vector<uint64_t> lost;
  for (const auto& [id, grant] : grants_) {
    if (grant.node == node) lost.push_back(id);
  }
  for (const uint64_t id : lost) {
    // For a member that is lost the daemon would stop the rest, as for one that fails.
    if (IsInGang(grants_.at(id).pod->facts)) {
      v1::Exit exit;
      exit.set_allocation_id(id);
      nodes_.Report(node, exit);
      nodes_.RegisterAgain(node);
    }
    Drop(id);
  }
  RETURN_IF_ERROR(nodes_.Register());
  return nodes_.Remove(node);
}

void Session::FollowGrant(const PodPointer& pod) {
  const uint64_t id = pod->allocation;
  const Grant grant = grants_.at(id);
  const PodFacts& facts = pod->facts;
  if (pod->node == grant.node && !pod->is_over()) return;
  Drop(id);
  if (pod->node != grant.node || pod->stage != Pod::kBound) {
    // An app that has ended stops its allocations by itself.
    if (Workload& workload = workloads_[pod->workload]; workload.app_id() == grant.app_id)
      workload.Release(id);
    return;
  }
  v1::Exit exit;
  exit.set_allocation_id(id);
  exit.set_interrupted(grant.must_leave && (pod->is_being_evicted || facts.is_terminating));
  // The daemon would stop the rest of a gang, which is for the pods' owner to decide.
  exit.set_exit_code(IsInGang(facts) ? 0 : facts.exit_code);
  if (facts.ended) {
    exit.set_ran_seconds(std::max(0.0, absl::ToDoubleSeconds(*facts.ended - grant.time)));
    exit.set_ended_seconds_ago(std::max(0.0, absl::ToDoubleSeconds(absl::Now() - *facts.ended)));
  }
  nodes_.Report(grant.node, exit);
}

}  // namespace fairshare::kube
