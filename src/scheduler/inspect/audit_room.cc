#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "scheduler/holds/holds.h"
#include "scheduler/holds/notices.h"
#include "scheduler/inspect/findings.h"
#include "scheduler/placement/occupancy.h"
#include "scheduler/placement/room.h"

namespace fairshare {

namespace {

class RoomAuditor {
 public:
  RoomAuditor(const CoreView& view, Findings& findings) : view_(view), findings_(findings) {}

  void Run() {
    for (const auto& [id, hold] : view_.holds.by_id()) CheckHold(hold);
    for (const auto& [id, node] : view_.nodes.by_id()) CheckNode(*node);
    for (const auto& [id, app] : view_.apps.by_id()) {
      findings_.About(absl::StrCat("app ", Number(id)));
      for (const auto& request : app->requests)
        findings_.Expect(request->held == held_[request.get()] &&
                             request->held <= request->pending &&
                             request->leaving == leaving_[request.get()],
                         "a request's counts of held or leaving allocations are wrong");
    }
    for (const auto& queue : view_.tree.queues()) {
      findings_.About("queue " + queue->path);
      CheckContender(*queue);
      for (const auto& [name, user] : queue->users) CheckContender(user);
      for (const auto& [key, account] : queue->accounts) {
        Quantities held;
        for (const Hold* const hold : account.holds)
          held.AddTimes(hold->request->shape->amounts, hold->request->shape->kinds, hold->count);
        findings_.Expect(
            std::ssize(account.holds) == under_limits_[&account] && account.held == held,
            "a limit lists other holds than there are");
      }
    }
    findings_.About("the cluster");
    findings_.Expect(unmatched_sites_ == 0, "the nodes list other holds than there are");
  }

 private:
  struct Sums {
    Quantities held;
    Quantities preempting;
    Quantities leaving;
    int64_t holds = 0;
  };

  void CheckContender(const Contender& contender) {
    const Sums& sums = sums_[&contender];
    findings_.ExpectEqual("held room", contender.held, sums.held);
    findings_.ExpectEqual("room being preempted for", contender.preempting, sums.preempting);
    findings_.ExpectEqual("leaving usage", contender.leaving, sums.leaving);
    findings_.Expect(std::ssize(contender.holds) == sums.holds,
                     "it lists other holds than there are");
  }

  void Add(const Request& request, Quantities Sums::* sum, int64_t count) {
    for (const Contender* queue = request.contender; queue != nullptr; queue = queue->parent)
      (sums_[queue].*sum).AddTimes(request.shape->amounts, request.shape->kinds, count);
  }

  void CheckHold(const Hold& hold) {
    const Request& request = *hold.request;
    findings_.About(absl::StrCat("a hold of app ", Number(request.app->id())));
    held_[&request] += hold.count;
    Add(request, &Sums::held, hold.count);
    for (const Contender* at = request.contender; at != nullptr; at = at->parent) ++sums_[at].holds;
    for (const Account* const account : request.group->limits) ++under_limits_[account];
    findings_.Expect(!hold.preempts() || (!hold.far && hold.gap_ends == absl::InfinitePast()),
                     "it preempts, and yet lets work in");
    if (hold.preempts()) Add(request, &Sums::preempting, hold.count);
    int64_t count = 0;
    int64_t ready = 0;
    for (const Site& site : hold.sites) {
      const NodeHold* const on_node = HoldOn(hold, *site.node);
      findings_.Expect(
          on_node != nullptr && on_node->count == site.count && site.node->takes_work(),
          "a node does not hold for it");
      count += site.count;
      ready += on_node == nullptr ? 0 : on_node->ready;
      ++unmatched_sites_;
    }
    findings_.Expect((hold.sites.empty() || count == hold.count) && ready == hold.ready &&
                         hold.count % request.shape->members == 0,
                     "its counts are wrong");
    for (const AllocationId id : hold.victims) {
      const Allocation* const victim = view_.allocations.Find(id);
      if (victim != nullptr && HasNotice(*victim, EndReason::kPreempted))
        findings_.Expect(victims_.insert(id).second, "it shares a victim");
    }
  }

  void CheckNode(const Node& node) {
    findings_.About("node " + node.facts.spec.name);
    unmatched_sites_ -= std::ssize(node.holds);
    findings_.Expect(
        std::ranges::is_partitioned(
            node.holds, [](const NodeHold& on_node) { return on_node.hold->preempts(); }),
        "its holds are out of order");
    const bool has_gap = !Unused(node).Kinds().empty() &&
                         std::ranges::any_of(node.holds, [](const NodeHold& on_node) {
                           return on_node.hold->gap_ends != absl::InfinitePast();
                         });
    findings_.Expect(node.gap_entry.linked() == has_gap && node.has_gap == has_gap,
                     "its place among the gaps is wrong");
    for (const Allocation* const allocation : node.allocations) {
      findings_.Expect(
          !HasNotice(*allocation, EndReason::kPreempted) || victims_.contains(allocation->facts.id),
          "it has a victim of nobody");
      if (!allocation->leaving()) continue;
      ++leaving_[allocation->request];
      Add(*allocation->request, &Sums::leaving, 1);
    }
    if (node.state == NodeState::kLost) return;
    Room others(node, nullptr, nullptr);
    for (const NodeHold& on_node : node.holds) others.Keep(on_node);
    const bool shrank_under_its_work = !Quantities().FitsIn(Unused(node), node.kinds);
    findings_.Expect(shrank_under_its_work || node.free.FitsIn(Unused(node), node.kinds),
                     "it offers more than is unused");
    findings_.Expect(others.Largest().FitsIn(node.free, node.kinds),
                     "it withholds room for no reason");
    if (!node.holds.empty() || node.has_fractions || node.reserves)
      findings_.ExpectEqual("the room on offer", node.free, others.Largest());
    CheckHeavy(node);
  }

  void CheckHeavy(const Node& node) {
    const auto value = [](const CopyOnWrite<HeavyResources>& heavy) {
      return heavy.get() == nullptr ? HeavyResources() : *heavy.get();
    };
    findings_.Expect(value(node.taken) == value(SumTaken(node)),
                     "its ports, devices or volumes are miscounted");
    HeavyResources held;
    int64_t ports = 0;
    for (const Allocation* const allocation : node.allocations) {
      if (allocation->facts.heavy.get() == nullptr) continue;
      held += *allocation->facts.heavy.get();
      ports += allocation->facts.heavy.get()->ports.size();
    }
    findings_.Expect(held.ports.size() == ports, "a port is granted twice");
    for (const auto& [id, thousandths] : held.devices)
      findings_.Expect(thousandths <= kWholeDevice, "a device is overdrawn");
    for (const auto& [name, volume] : held.volumes)
      findings_.Expect(volume.shared || volume.holders == 1,
                       "a volume that is not shared has several holders");
  }

  const CoreView& view_;
  Findings& findings_;
  absl::flat_hash_map<const Contender*, Sums> sums_;
  absl::flat_hash_map<const Account*, int64_t> under_limits_;
  absl::flat_hash_map<const Request*, int64_t> held_;
  absl::flat_hash_map<const Request*, int64_t> leaving_;
  absl::flat_hash_set<AllocationId> victims_;
  int64_t unmatched_sites_ = 0;
};

}  // namespace

void AuditRoom(const CoreView& view, Findings& findings) { RoomAuditor(view, findings).Run(); }

}  // namespace fairshare
