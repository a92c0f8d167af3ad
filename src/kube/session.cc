#include "kube/session.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "base/limits.h"
#include "base/steady_clock.h"

namespace fairshare::kube {

namespace {

constexpr absl::Duration kBetweenRounds = absl::Milliseconds(200);
// Explaining must not crowd out scheduling, in the daemon or in the API server.
constexpr int kExplanationsPerRound = 10;
constexpr int kReportsPerRound = 10;
// The next pod of a Job comes soon after the last has gone, and belongs in the same app.
constexpr absl::Duration kIdleLife = absl::Seconds(5);

std::string OrderOf(const PodFacts& pod) {
  return absl::StrCat(pod.created, " ", pod.name, " ", pod.uid);
}

}  // namespace

absl::Status Session::InParallel(size_t count,
                                 absl::FunctionRef<absl::Status(Client&, size_t)> call) {
  constexpr size_t kThreads = 16;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    Client client = client_;
    for (size_t at = 0; (at = next++) < count;) RETURN_IF_ERROR(call(client, at));
    return absl::OkStatus();
  };
  std::vector<std::future<absl::Status>> helpers;
  while (helpers.size() + 1 < std::min(count, kThreads))
    helpers.push_back(std::async(std::launch::async, work));
  absl::Status status = count == 0 ? absl::OkStatus() : work();
  for (std::future<absl::Status>& helper : helpers) status.Update(helper.get());
  return status;
}

// A pod that waits goes along with a change of its labels.
void Session::File(const PodPointer& pod) {
  const std::string& key = pod->facts.owner.key;
  if (!pod->workload.empty() &&
      (pod->is_gone || (pod->workload != key && pod->stage == Pod::kUnplaced))) {
    workloads_[pod->workload].pods.erase(OrderOf(pod->facts));
    to_plan_.insert(std::exchange(pod->workload, ""));
  }
  if (pod->is_gone) return;
  if (pod->workload.empty()) workloads_[pod->workload = key].pods[OrderOf(pod->facts)] = pod;
  to_plan_.insert(pod->workload);
}

void Session::FollowPods() {
  const bool cordons_were_passed = !pass_cordons_.empty();
  bool has_new_kinds = false;
  for (const PodPointer& pod : mirror_.TakeChangedPods()) {
    if (pod->allocation != 0) FollowGrant(pod);
    File(pod);
    has_new_kinds |= !pod->is_over() && nodes_.NoteWanted(pod->facts.size);
    pass_cordons_.erase(pod.get());
    if (pod->waits() && ToleratesTaint(pod->facts, CordonTaint())) pass_cordons_.insert(pod.get());
  }
  if (pass_cordons_.empty() != cordons_were_passed && !has_new_kinds) return;
  for (const auto& [name, machine] : mirror_.machines()) to_offer_.insert(name);
}

void Session::OfferNode(const Machine& machine) {
  Amounts taken;
  for (const PodPointer& pod : machine.pods) {
    const auto grant = grants_.find(pod->allocation);
    if (grant == grants_.end() && pod->facts.is_ours && !pod->is_stray) continue;
    // One of ours may have been resized.
    for (const auto& [kind, amount] : pod->facts.size)
      taken[kind] += std::max<int64_t>(
          0, amount - (grant == grants_.end() ? 0 : AmountIn(grant->second.size, kind)));
  }
  nodes_.Offer(
      machine.facts, taken,
      pass_cordons_.empty() && std::ranges::count(machine.facts.taints, CordonTaint()) > 0);
}

absl::Status Session::FollowNodes() {
  to_offer_.merge(mirror_.TakeChangedNodes());
  for (const std::string& name : std::exchange(to_offer_, {})) {
    const Machine* const machine = mirror_.FindMachine(name);
    if (const std::string uid = nodes_.UidOf(name);
        !uid.empty() && (machine == nullptr || machine->facts.uid != uid))
      RETURN_IF_ERROR(RemoveNode(name));
    if (machine != nullptr) OfferNode(*machine);
  }
  return nodes_.Register();
}

void Session::NoteWhatIsDue() {
  const bool has_news = std::exchange(version_, mirror_.version()) != mirror_.version();
  const bool has_moves =
      std::exchange(layout_version_, mirror_.layout_version()) != mirror_.layout_version();
  const absl::Time now = SteadyNow();
  for (auto& [key, workload] : workloads_) {
    if (has_news || (has_moves && workload.follows_layout) || workload.look_again <= now)
      to_plan_.insert(key);
  }
}

// Returns whether there were any. They come before all else, as their room is not free.
absl::StatusOr<bool> Session::AdoptRunningPods() {
  std::vector<std::pair<Workload*, Pods>> found;
  for (const std::string& key : to_plan_) {
    Workload& workload = workloads_[key];
    Pods running;
    for (const auto& [order, pod] : workload.pods) {
      if (pod->allocation == 0 && pod->stage == Pod::kBound && !pod->is_over() &&
          (!pod->is_stray || pod->retry_at <= SteadyNow()) && !workload.IsAdopting(*pod) &&
          !nodes_.UidOf(pod->node).empty() && running.size() < limits::kPageSize)
        running.push_back(pod);
    }
    if (!running.empty()) found.emplace_back(&workload, std::move(running));
  }
  RETURN_IF_ERROR(InParallel(found.size(), [&](Client& client, size_t at) {
    return found[at].first->Adopt(client, found[at].second);
  }));
  for (const auto& [workload, pods] : found) {
    by_app_[workload->app_id()] = pods[0]->workload;
    for (const PodPointer& pod : pods) to_offer_.insert(pod->node);
  }
  return !found.empty();
}

absl::Status Session::PlanWorkloads() {
  struct Task {
    std::string key;
    Workload* workload;
    Wishes wishes;
    bool closes;
  };
  const absl::Time now = SteadyNow();
  std::vector<Task> tasks;
  // The rest wait for the next step, so that heartbeats and bindings go on.
  while (!to_plan_.empty() && tasks.size() < limits::kPageSize) {
    const std::string key = to_plan_.extract(to_plan_.begin()).value();
    Workload& workload = workloads_[key];
    workload.look_again = absl::InfiniteFuture();
    Plan plan = PlanFor(workload, mirror_, fit_, nodes_.largest());
    if (!plan.to_bind.empty()) actions_.Bind(plan.to_bind);
    for (const PodPointer& pod : plan.to_unplace) mirror_.Place(pod, Pod::kUnplaced, "");
    const bool is_idle =
        workload.allocations == 0 && std::ranges::all_of(workload.pods, [](const auto& entry) {
          return entry.second->is_over();
        });
    workload.idle_since = is_idle ? std::min(workload.idle_since, now) : absl::InfiniteFuture();
    const bool closes = workload.idle_since + kIdleLife <= now;
    if (is_idle && !closes) workload.look_again = workload.idle_since + kIdleLife;
    workload.between_explanations = absl::Milliseconds(500);
    workload.explain_at = std::min(workload.explain_at, now + workload.between_explanations);
    by_app_.erase(workload.app_id());
    tasks.push_back({key, &workload, std::move(plan.wishes), closes});
  }
  RETURN_IF_ERROR(InParallel(tasks.size(), [&](Client& client, size_t at) {
    Task& task = tasks[at];
    return task.closes ? task.workload->Close(client)
                       : task.workload->State(client, std::move(task.wishes));
  }));
  for (const Task& task : tasks) {
    by_app_[task.workload->app_id()] = task.key;
    if (task.closes) task.workload->look_again = absl::InfiniteFuture();
    if (task.closes && task.workload->pods.empty()) workloads_.erase(task.key);
  }
  return absl::OkStatus();
}

absl::Status Session::ExplainWaits() {
  for (int told = 0; told < kReportsPerRound && !to_tell_.empty(); to_tell_.pop_front()) {
    const auto& [pod, why] = to_tell_.front();
    told +=
        pod->stage <= Pod::kReserved && !pod->is_over() && actions_.SayWhyItWaits(pod, why) ? 1 : 0;
  }
  if (!to_tell_.empty()) return absl::OkStatus();
  const absl::Time now = SteadyNow();
  std::vector<Workload*> due;
  for (auto& [key, workload] : workloads_) {
    if (workload.explain_at > now) continue;
    if (std::ranges::any_of(workload.pods, [](const auto& entry) {
          return entry.second->stage <= Pod::kReserved && !entry.second->is_over();
        })) {
      due.push_back(&workload);
    } else {
      workload.explain_at = absl::InfiniteFuture();
    }
  }
  std::ranges::sort(due, {}, &Workload::explain_at);
  due.resize(std::min<size_t>(due.size(), kExplanationsPerRound));
  for (Workload* const workload : due) {
    ASSIGN_OR_RETURN(auto waits, workload->Explain(client_));
    std::ranges::move(waits, std::back_inserter(to_tell_));
    workload->between_explanations =
        std::min(2 * workload->between_explanations, absl::Seconds(10));
    workload->explain_at = now + workload->between_explanations;
  }
  return absl::OkStatus();
}

absl::Status Session::Step() {
  const bool is_round = SteadyNow() >= next_round_;
  if (is_round) next_round_ = SteadyNow() + kBetweenRounds;
  ASSIGN_OR_RETURN(std::vector<v1::HeartbeatResponse> orders, nodes_.TakeOrders());
  std::ranges::move(orders, std::back_inserter(orders_));
  // On an old picture of the cluster, a binding could overfill a node.
  if (!mirror_.is_current()) return nodes_.Beat();
  FollowPods();
  for (const v1::HeartbeatResponse& each : std::exchange(orders_, {})) Obey(each);
  TakeRefusedEvictions();
  FollowPods();
  RETURN_IF_ERROR(FollowNodes());
  RETURN_IF_ERROR(nodes_.Beat());
  if (is_round) NoteWhatIsDue();
  ASSIGN_OR_RETURN(const bool has_adopted, AdoptRunningPods());
  if (!has_adopted) RETURN_IF_ERROR(PlanWorkloads());
  return is_round && !has_adopted ? ExplainWaits() : absl::OkStatus();
}

}  // namespace fairshare::kube
