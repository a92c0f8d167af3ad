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
      const Membership& membership = pod->facts.membership;
      size_ = std::max(size_, membership.size);
      if (pod->stage == Pod::kReserved && !pod->is_over()) {
        reserved_.push_back(pod);
      } else if (pod->stage != Pod::kUnplaced) {
        placed_ += membership.is_member && !pod->facts.is_terminating &&
                           pod->facts.exit_code == 0 && pod->stage != Pod::kReserved
                       ? 1
                       : 0;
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
    Wish& wish = wishes[absl::StrCat(absl::StrJoin(facts.size, ",", absl::PairFormatter("=")), " ",
                                     allowed.fingerprint, keeps_apart ? " apart" : "",
                                     facts.membership.is_driver ? " driver" : "")];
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

  static void Hinder(const Pods& pods, const std::string& text) {
    for (const PodPointer& pod : pods) pod->hindrance = {text};
  }

  // The daemon's gangs have members of one size. So it is asked for one part after another, the
  // largest first, and each keeps its room until all have some.
  void AskForNextPart(int64_t missing) {
    Wishes parts;
    Hinder(members_, "it waits until the rest of its gang has room");
    for (int64_t at = 0; at < missing; ++at) AddWish(members_[at], /*as_gang=*/true, parts);
    auto part = parts.extract(std::ranges::max_element(parts, {}, [](const auto& each) {
      const auto& pods = each.second.pods;
      return std::pair(std::ssize(pods) * AmountIn(pods[0]->facts.size, "gpu"),
                       std::ssize(pods) * AmountIn(pods[0]->facts.size, "cpu"));
    }));
    for (const PodPointer& pod : part.mapped().pods) pod->hindrance = {};
    plan_.wishes[absl::StrCat(part.key(), " gang of ", part.mapped().pods.size())] =
        std::move(part.mapped());
  }

  void PlanGang() {
    const PodFacts& sample = (members_.empty() ? reserved_ : members_)[0]->facts;
    const std::string& group = sample.membership.pod_group;
    const std::optional<int64_t> declared = mirror_.FindSizeOfGroup(sample.space, group);
    const bool is_known = declared || size_ > 0 || group.empty();
    const int64_t missing = declared.value_or(size_) - placed_ - std::ssize(reserved_);
    if (is_known && missing <= 0) {
      plan_.to_bind = std::exchange(reserved_, {});
      // The others wait to see whether those are bound.
      if (!plan_.to_bind.empty()) return;
      for (const PodPointer& pod : members_) AddWish(pod, /*as_gang=*/false, plan_.wishes);
      return;
    }
    workload_.reserved_since = std::min(workload_.reserved_since, now_);
    const bool is_complete = is_known && missing <= std::ssize(members_);
    if (is_complete &&
        (reserved_.empty() || now_ < workload_.reserved_since + kLongestReservation)) {
      Hinder(reserved_, "it has room, and waits until the rest of its gang has some");
      if (!reserved_.empty())
        workload_.look_again =
            std::min(workload_.look_again, workload_.reserved_since + kLongestReservation);
      AskForNextPart(missing);
      return;
    }
    Hinder(members_,
           is_known
               ? absl::StrCat("its gang starts whole, and lacks ",
                              Counted(std::max<int64_t>(1, missing - std::ssize(members_)), "pod"),
                              " that can be scheduled")
               : "there is no PodGroup named " + group + " to give the size of its gang");
    plan_.to_unplace = std::exchange(reserved_, {});
    for (const PodPointer& pod : is_complete ? plan_.to_unplace : Pods())
      pod->SetBack({"the rest of its gang found no room in time", true}, kLongestReservation);
  }

  Workload& workload_;
  const Mirror& mirror_;
  Fit& fit_;
  const Amounts& largest_;
  const absl::Time now_ = SteadyNow();
  Plan plan_;
  // Of its gang.
  int64_t size_ = 0;
  int64_t placed_ = 0;
  Pods reserved_;
  Pods members_;  // Those that are ready to be asked for.
};

}  // namespace

Plan PlanFor(Workload& workload, const Mirror& mirror, Fit& fit, const Amounts& largest) {
  return WishMaker(workload, mirror, fit, largest).Make();
}

}  // namespace fairshare::kube
