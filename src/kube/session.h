// Keeps the daemon and the cluster in agreement for as long as one connection lasts.
//
// It stores nothing. After any failure it is dropped, and the next works out where things stand.
#pragma once

#include "absl/container/node_hash_map.h"
#include "kube/node_link.h"
#include "kube/pod_actions.h"
#include "kube/wishes.h"

namespace fairshare::kube {

class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Open(Client client, Mirror& mirror,
                                                       PodActions& actions, const Doorbell& bell);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() = default;

  // Call it often.
  absl::Status Step();

 private:
  // An allocation that a pod holds.
  struct Grant {
    PodPointer pod;
    std::string node;
    Amounts size;
    uint64_t app_id = 0;
    absl::Time time;
    bool must_leave = false;
  };

  Session(Client client, std::set<std::string> kinds, Mirror& mirror, PodActions& actions,
          const Doorbell& bell)
      : client_(std::move(client)),
        mirror_(mirror),
        actions_(actions),
        fit_(mirror),
        nodes_(client_, std::move(kinds), bell) {}

  // In session.cc.
  void FollowPods();
  void File(const PodPointer& pod);
  absl::Status FollowNodes();
  void OfferNode(const Machine& machine);
  void NoteWhatIsDue();
  absl::StatusOr<bool> AdoptRunningPods();
  absl::Status PlanWorkloads();
  absl::Status ExplainWaits();
  // Calls wait for the daemon's disk, so several are made at a time.
  absl::Status InParallel(size_t count, absl::FunctionRef<absl::Status(Client&, size_t)> call);

  // In session_orders.cc.
  void Obey(const v1::HeartbeatResponse& orders);
  void Start(const v1::Allocation& allocation);
  void Assign(const std::string& key, const std::vector<v1::Allocation>& allocations,
              const Pods& pods);
  void Hold(const PodPointer& pod, const v1::Allocation& allocation);
  void Preempt(const std::string& node, uint64_t allocation);
  void Stop(const std::string& node, uint64_t allocation, const char* why);
  absl::Status RemoveNode(const std::string& node);
  void FollowGrant(const PodPointer& pod);
  void Drop(uint64_t allocation);
  void TakeRefusedEvictions();

  // In session_takeover.cc.
  absl::Status TakeOver();
  absl::Status TakeOverApps();
  absl::Status TakeOverNode(const Machine& machine, std::vector<v1::Allocation> allocations);

  Client client_;
  Mirror& mirror_;
  PodActions& actions_;
  Fit fit_;
  NodeLink nodes_;
  absl::node_hash_map<std::string, Workload> workloads_;  // By the key of the owner.
  absl::flat_hash_map<uint64_t, std::string> by_app_;     // Those keys.
  std::set<std::string> to_plan_;
  std::set<std::string> to_offer_;
  absl::flat_hash_map<uint64_t, Grant> grants_;
  std::vector<v1::HeartbeatResponse> orders_;
  // The answer to an eviction may outlive the session.
  std::shared_ptr<std::vector<uint64_t>> refused_ = std::make_shared<std::vector<uint64_t>>();
  std::multimap<absl::Time, std::string> to_ask_again_;  // Nodes.
  std::deque<std::pair<PodPointer, Hindrance>> to_tell_;
  std::set<const Pod*> pass_cordons_;  // Waiting pods that tolerate one.
  uint64_t version_ = 0;
  uint64_t layout_version_ = 0;
  absl::Time next_round_ = absl::InfinitePast();
};

}  // namespace fairshare::kube
