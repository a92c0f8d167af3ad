#include "scheduler/inspect/audit_room.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "scheduler/contention/claims.h"
#include "scheduler/lifecycle/notices.h"
#include "scheduler/placement/occupancy.h"
#include "scheduler/placement/room.h"

namespace fairshare {

namespace {

class RoomAuditor {
 public:
  RoomAuditor(const State& state, Findings& findings) : state_(state), findings_(findings) {}

  void Run() {
    Quantities plain_need;
    for (const auto& [id, claim] : state_.claims.by_id) {
      CheckClaim(claim);
      if (!claim.seizes()) plain_need += claim.request->shape->total;
    }
    for (const auto& [id, node] : state_.nodes.by_id()) CheckNode(*node);
    for (const auto& [id, app] : state_.apps.by_id()) {
      findings_.About(absl::StrCat("app ", Number(id)));
      for (const auto& request : app->requests) {
        findings_.Expect(request->claimed == claimed_[request.get()] &&
                             request->claimed <= request->pending &&
                             request->leaving == leaving_[request.get()],
                         "a request's counts of claimed or leaving allocations are wrong");
      }
    }
    for (const auto& queue : state_.tree.queues()) {
      const Sums& sums = sums_[queue.get()];
      findings_.About("queue " + queue->path);
      findings_.ExpectEqual("claimed room", queue->claimed, sums.claimed);
      findings_.ExpectEqual("seized room", queue->seized, sums.seized);
      findings_.ExpectEqual("leaving usage", queue->leaving, sums.leaving);
    }
    findings_.About("the cluster");
    findings_.ExpectEqual("what holds need", state_.claims.plain_need, plain_need);
    findings_.Expect(unmatched_sites_ == 0, "claims and nodes list different holds");
  }

 private:
  struct Sums {
    Quantities claimed;
    Quantities seized;
    Quantities leaving;
  };

  void Add(const Request& request, Quantities Sums::* sum, int64_t count) {
    for (const Queue* queue = request.leaf; queue != nullptr; queue = queue->parent)
      (sums_[queue].*sum).AddTimes(request.shape->amounts, request.shape->kinds, count);
  }

  void CheckClaim(const Claim& claim) {
    const Request& request = *claim.request;
    findings_.About(absl::StrCat("a claim of app ", Number(request.app->id())));
    claimed_[&request] += claim.count;
    Add(request, &Sums::claimed, claim.count);
    if (claim.seizes()) Add(request, &Sums::seized, claim.count);
    int64_t count = 0;
    int64_t ready = 0;
    for (const Site& site : claim.sites) {
      const Hold* const hold = HoldOf(claim, *site.node);
      findings_.Expect(hold != nullptr && hold->count == site.count && site.node->takes_work(),
                       "a node does not hold for it");
      count += site.count;
      ready += hold == nullptr ? 0 : hold->ready;
      ++unmatched_sites_;
    }
    findings_.Expect((claim.sites.empty() || count == claim.count) && ready == claim.ready &&
                         claim.count % request.shape->members == 0,
                     "its counts are wrong");
    for (const AllocationId id : claim.victims) {
      const Allocation* const victim = state_.allocations.Find(id);
      if (victim != nullptr && HasNotice(*victim, EndReason::kPreempted))
        findings_.Expect(victims_.insert(id).second, "it shares a victim");
    }
  }

  void CheckNode(const Node& node) {
    findings_.About("node " + node.facts.spec.name);
    unmatched_sites_ -= std::ssize(node.holds);
    findings_.Expect(
        std::ranges::count_if(node.holds, [](const Hold& hold) { return !hold.claim->seizes(); }) ==
            (PlainHoldOn(node) == nullptr ? 0 : 1),
        "its holds are out of order");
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
    for (const Hold& hold : node.holds) others.Keep(hold);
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

  const State& state_;
  Findings& findings_;
  absl::flat_hash_map<const Queue*, Sums> sums_;
  absl::flat_hash_map<const Request*, int64_t> claimed_;
  absl::flat_hash_map<const Request*, int64_t> leaving_;
  absl::flat_hash_set<AllocationId> victims_;
  int64_t unmatched_sites_ = 0;
};

}  // namespace

void AuditRoom(const State& state, Findings& findings) { RoomAuditor(state, findings).Run(); }

}  // namespace fairshare
