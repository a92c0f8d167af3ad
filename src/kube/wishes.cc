#include "kube/wishes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/steady_clock.h"
#include "base/text.h"

namespace fairshare::kube {

namespace {

// How long part of a gang keeps its room idle while a part of another size waits.
constexpr absl::Duration kLongestReservation = absl::Seconds(60);
// Requests beyond this many times the largest node could exhaust the range of the daemon's sums.
constexpr int64_t kAbsurd = 1000;

bool FitsIn(const Amounts& size, const Amounts& room) {
  return std::ranges::all_of(
      size, [&](const auto& amount) { return amount.second <= AmountIn(room, amount.first); });
}

bool IsAverseToItself(const PodFacts& pod, bool beyond_host) {
  return std::ranges::any_of(pod.aversions, [&](const Aversion& aversion) {
    return aversion.IsAgainst(pod.space, pod.labels) &&
           (!beyond_host || aversion.topology_key != "kubernetes.io/hostname");
  });
}

class WishMaker {
 public:
  WishMaker(Workload& workload, const Mirror& mirror, Fit& fit, const Amounts& largest)
      : workload_(workload), mirror_(mirror), fit_(fit), largest_(largest) {}

  Plan Make() && {
    workload_.follows_layout = false;
    for (const auto& [order, pod] : workload_.pods) {
      if (pod->is_stray && !pod->is_over())
        workload_.look_again = std::min(workload_.look_again, pod->retry_at);
      if (pod->stage == Pod::kReserved && !pod->is_over()) {
        reserved_.push_back(pod);
      } else if (pod->waits() && IsReady(*pod)) {
        if (IsInGang(pod->facts))
          members_.push_back(pod);
        else
          AddWish(pod, /*as_gang=*/false, plan_.wishes);
      }
    }
    if (!members_.empty() || !reserved_.empty()) PlanGang();
    if (reserved_.empty()) workload_.reserved_since = absl::InfiniteFuture();
    return std::move(plan_);
  }

 private:
  Hindrance FindHindrance(const PodFacts& pod) {
    if (!pod.unsupported.empty()) return {"fairshare does not implement " + pod.unsupported};
    if (IsInGang(pod) && IsAverseToItself(pod, /*beyond_host=*/true))
      return {
          "within a gang, fairshare implements podAntiAffinity only for the topologyKey "
          "kubernetes.io/hostname"};
    workload_.follows_layout |= fit_.DependsOnLayout(pod);
    if (const Allowed& allowed = fit_.AllowedFor(pod); !allowed.hindrance.text.empty())
      return allowed.hindrance;
    for (const auto& [kind, amount] : pod.size) {
      if (amount > kAbsurd * AmountIn(largest_, kind))
        return {"no node has nearly enough " + kind, true};
    }
    return {};
  }

  bool IsReady(Pod& pod) {
    if (pod.retry_at > now_) {
      workload_.look_again = std::min(workload_.look_again, pod.retry_at);
      return false;
    }
    pod.hindrance = FindHindrance(pod.facts);
    return pod.hindrance.text.empty();
  }

  void AddWish(const PodPointer& pod, bool as_gang, Wishes& wishes) {
    const PodFacts& facts = pod->facts;
    const Allowed& allowed = fit_.AllowedFor(facts);
    const bool keeps_apart = !facts.ports.empty() || IsAverseToItself(facts, /*beyond_host=*/false);
    std::string key = absl::StrCat(absl::StrJoin(facts.size, ",", absl::PairFormatter("=")), " ",
                                   allowed.fingerprint, keeps_apart ? " apart" : "",
                                   facts.membership.is_driver ? " driver" : "");
    // Pods that share a request may be given one node.
    for (const Aversion& aversion : facts.aversions) key += aversion.text;
    Wish& wish = wishes[key];
    wish.pods.push_back(pod);
    if (wish.pods.size() > 1) return;
    v1::Request& request = wish.request = RequestFor(facts.size);
    (*request.mutable_selector())[kClusterLabel].add_values("node");
    for (const std::string& name : allowed.names)
      (*request.mutable_selector())[allowed.selector_key].add_values(name);
    request.set_driver(facts.membership.is_driver);
    request.set_gang(as_gang);
    request.set_one_per_node(keeps_apart && as_gang);
    request.set_spread(keeps_apart && !as_gang);
  }

  static void Hinder(const Pods& pods, const Hindrance& why) {
    for (const PodPointer& pod : pods) pod->hindrance = why;
  }

  int64_t CountNodesFor(const PodFacts& pod) {
    const Allowed& allowed = fit_.AllowedFor(pod);
    return std::ranges::count_if(mirror_.machines(), [&](const auto& entry) {
      return allowed.Has(entry.first) && FitsIn(pod.size, entry.second.facts.allocatable);
    });
  }

  // A kind of which all their nodes together have too little. Asking for one part would then
  // preempt and hold room in vain.
  std::string FindShortage(const Wishes& parts) {
    Amounts left;
    std::set<std::string> nodes;
    for (const auto& [key, part] : parts) {
      const PodFacts& sample = part.pods[0]->facts;
      AddTo(left, sample.size, -std::ssize(part.pods));
      const Allowed& allowed = fit_.AllowedFor(sample);
      for (const auto& [name, machine] : mirror_.machines()) {
        if (allowed.Has(name) && nodes.insert(name).second) AddTo(left, machine.facts.allocatable);
      }
    }
    const auto lacking =
        std::ranges::find_if(left, [](const auto& each) { return each.second < 0; });
    return lacking == left.end() ? "" : lacking->first;
  }

  // The daemon's gangs have members of one size. So it is asked for one part after another, and
  // each keeps its room until all have some.
  void AskForNextPart(const Pods& needed) {
    Wishes parts;
    for (const PodPointer& pod : needed) AddWish(pod, /*as_gang=*/true, parts);
    if (const std::string kind = parts.size() > 1 ? FindShortage(parts) : ""; !kind.empty()) {
      Hinder(members_, {"its gang needs more " + kind + " than its nodes have in all", true});
      return;
    }
    Hinder(members_, {"it waits until the rest of its gang has room"});
    // First the one with the least choice, and of those the largest. After a timeout, the reverse.
    std::map<std::string, int64_t> choice;
    for (const auto& [key, part] : parts) choice[key] = CountNodesFor(part.pods[0]->facts);
    const auto urgency = [&](const auto& each) {
      const PodFacts& sample = each.second.pods[0]->facts;
      const int64_t count = std::ssize(each.second.pods);
      return std::tuple(-choice[each.first], count * AmountIn(sample.size, "gpu"),
                        count * AmountIn(sample.size, "cpu"));
    };
    const auto [last, first] = std::ranges::minmax_element(parts, {}, urgency);
    auto part = parts.extract(workload_.gang_timeouts % 2 == 0 ? first : last);
    for (const PodPointer& pod : part.mapped().pods) pod->hindrance = {};
    plan_.wishes[absl::StrCat(part.key(), " gang of ", part.mapped().pods.size())] =
        std::move(part.mapped());
  }

  // The oldest, unless they are larger than any node.
  Pods ChooseMembers(GangNeeds& needs) {
    std::ranges::stable_partition(
        members_, [&](const PodPointer& pod) { return FitsIn(pod->facts.size, largest_); });
    Pods needed;
    std::ranges::copy_if(members_, std::back_inserter(needed),
                         [&](const PodPointer& pod) { return needs.Take(pod->facts); });
    return needed;
  }

  void PlanGang() {
    GangNeeds needs(workload_, mirror_);
    for (const Pods& pods : {PlacedMembers(workload_), reserved_}) {
      for (const PodPointer& pod : pods) needs.Take(pod->facts);
    }
    const bool is_known = needs.missing_group().empty();
    if (is_known && needs.left() == 0) {
      plan_.to_bind = std::exchange(reserved_, {});
      // The others wait to see whether those are bound.
      if (!plan_.to_bind.empty()) return;
      for (const PodPointer& pod : members_) AddWish(pod, /*as_gang=*/false, plan_.wishes);
      return;
    }
    const Pods needed = ChooseMembers(needs);
    if (!is_known || needs.left() > 0) {
      Hinder(members_,
             {is_known ? absl::StrCat("its gang starts whole, and lacks ",
                                      Counted(needs.left(), "pod"), " that can be scheduled")
                       : "there is no PodGroup named " + needs.missing_group() +
                             " to give the size of its gang"});
      plan_.to_unplace = std::exchange(reserved_, {});
      return;
    }
    workload_.reserved_since = std::min(workload_.reserved_since, now_);
    const absl::Time deadline = workload_.reserved_since + kLongestReservation;
    if (reserved_.empty() || now_ < deadline) {
      Hinder(reserved_, {"it has room, and waits until the rest of its gang has some"});
      if (!reserved_.empty()) workload_.look_again = std::min(workload_.look_again, deadline);
      AskForNextPart(needed);
      return;
    }
    ++workload_.gang_timeouts;
    plan_.to_unplace = std::exchange(reserved_, {});
    for (const PodPointer& pod : plan_.to_unplace)
      pod->SetBack({"the rest of its gang found no room in time", workload_.gang_lacks_nodes},
                   kLongestReservation);
  }

  Workload& workload_;
  const Mirror& mirror_;
  Fit& fit_;
  const Amounts& largest_;
  const absl::Time now_ = SteadyNow();
  Plan plan_;
  // Of its gang.
  Pods reserved_;
  Pods members_;  // Those that are ready to be asked for.
};

}  // namespace

Plan PlanFor(Workload& workload, const Mirror& mirror, Fit& fit, const Amounts& largest) {
  return WishMaker(workload, mirror, fit, largest).Make();
}

}  // namespace fairshare::kube
