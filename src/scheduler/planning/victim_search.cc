#include "scheduler/planning/victim_search.h"

#include <algorithm>
#include <map>
#include <queue>

#include "base/prefetch.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/holds/precedence.h"
#include "scheduler/placement/misfit.h"
#include "scheduler/planning/node_victims.h"

namespace fairshare {
namespace {

// Beyond this many, and two for each allocation, the best that has been weighed will do.
constexpr int64_t kNodesWeighed = 128;

constexpr size_t kAllocationsAhead = 24;

// The scan waits on memory, so each stage fetches what the next will read. Returns 1 + the node's
// allocations.
[[gnu::always_inline]] inline size_t PrefetchWorkOf(const std::vector<Node*>& nodes, size_t at) {
  if (at + 8 < nodes.size()) {
    const Node& later = *nodes[at + 8];
    Prefetch(later.state, later.allocations, later.free, later.free[kGpu], later.withheld,
             later.withheld[kGpu], later.facts);
    if (!nodes[at + 4]->allocations.empty()) Prefetch(nodes[at + 4]->allocations.front());
  }
  for (const Allocation* const allocation :
       absl::MakeConstSpan(nodes[at]->allocations).subspan(0, kFetchedAhead))
    PrefetchForGuess(*allocation);
  return nodes[at]->allocations.size() + 1;
}

struct Prospect {
  bool operator>(const Prospect& other) const {
    return std::tie(desperate, harm, order) > std::tie(other.desperate, other.harm, other.order);
  }

  bool desperate = false;
  Harm harm;
  uint64_t order = 0;
  Node* node = nullptr;
};
using Prospects = std::priority_queue<Prospect, std::vector<Prospect>, std::greater<>>;

using Candidates = std::optional<std::vector<Allocation*>>;

class VictimSearch {
 public:
  // `everywhere` is shared by the planners of one claimant.
  VictimSearch(const PlanningView& view, const Claimant& claimant, Candidates& everywhere,
               int64_t& work)
      : view_(view),
        claimant_(claimant.request),
        shape_(*claimant_.shape),
        own_(claimant.own),
        yields_(claimant.yields),
        work_(work),
        victims_(view, claimant),
        on_nodes_(view, claimant, victims_, work),
        everywhere_(everywhere) {}

  Preemption Plan(const std::vector<Node*>& nodes, int64_t most) && {
    // A priority is no right to what others free, and nobody passes a hold just for its room.
    const bool needs_victims =
        victims_.IsEntitled() && (!victims_.has_shortage() || !yields_) && own_ == nullptr;
    GuessAt(nodes);
    Preemption plan;
    while (plan.count + shape_.members <= most && victims_.IsEntitled() && AddUnit())
      plan.count += shape_.members;
    plan.next_of_age = victims_.next_of_age();
    plan.met_plain_hold = met_plain_hold_;
    SpareNeedless();
    if (needs_victims && taken_.empty()) plan.count = 0;
    if (plan.count == 0) return plan;
    for (const auto& [victim, trigger] : taken_) {
      plan.harm.Add(victims_.HarmOf(*victim));
      for (Allocation* const member : victims_.UnitOf(victim))
        plan.victims.emplace_back(member, trigger);
    }
    for (Node* const node : placed_) {
      if (const int64_t count = std::exchange(counts_[node], 0); count > 0)
        plan.sites.push_back({node, count});
    }
    return plan;
  }

 private:
  void GuessAt(const std::vector<Node*>& nodes) {
    std::vector<Prospect> guesses;
    guesses.reserve(nodes.size());
    size_t fetched = 0;
    size_t ahead = 0;
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (; fetched < nodes.size() && (fetched <= i + 1 || ahead < kAllocationsAhead); ++fetched)
        ahead += PrefetchWorkOf(nodes, fetched);
      ahead -= nodes[i]->allocations.size() + 1;
      if (!nodes[i]->takes_work()) continue;
      if (const std::optional<Harm> harm = on_nodes_.Guess(*nodes[i]))
        guesses.push_back({false, *harm, Number(nodes[i]->id()), nodes[i]});
    }
    for (const Prospect& guess : guesses) hopeful_.push_back(guess.order);
    if (!std::ranges::is_sorted(hopeful_)) std::ranges::sort(hopeful_);
    guesses_ = Prospects({}, std::move(guesses));
  }

  // One allocation or the whole gang, or nothing.
  bool AddUnit() {
    const size_t taken = taken_.size();
    const size_t placed = placed_.size();
    victims_.Credit(shape_.members);
    bool done = MakeRoomUnderMaxes();
    for (int64_t member = 0; done && member < shape_.members; ++member) done = PlaceOne();
    if (done) return true;
    victims_.Credit(-shape_.members);
    for (; taken_.size() > taken; taken_.pop_back()) victims_.PutBack(*taken_.back().first);
    for (; placed_.size() > placed; placed_.pop_back()) --counts_[placed_.back()];
    return false;
  }

  // The usage already counts the claimant's next allocation or gang.
  Bar FindOverdraft() const {
    const auto taken = [&](const Queue& queue, Kind kind) {
      return victims_.UsageOf(queue)[kind] - shape_.total[kind];
    };
    return AllowedByMaxes(*claimant_.leaf, shape_, taken).bar;
  }

  // Victims for that may run anywhere.
  const std::vector<Allocation*>& CandidatesEverywhere() {
    if (everywhere_) return *everywhere_;
    std::vector<std::pair<Harm, Allocation*>> ranked;
    const auto add = [&](Allocation* allocation) {
      ++work_;
      if (allocation != nullptr && allocation->facts.state == AllocationState::kRunning &&
          victims_.IsCandidate(*allocation, victims_.PriceOf(*allocation->request)))
        ranked.emplace_back(victims_.HarmOf(*allocation), allocation);
    };
    if (own_ != nullptr) {
      for (const AllocationId id : own_->victims) add(view_.tables.allocations.Find(id));
    } else {
      for (const auto& [id, node] : view_.tables.nodes.by_id()) {
        if (node->state == NodeState::kReady) std::ranges::for_each(node->allocations, add);
      }
    }
    SortByHarm(ranked, everywhere_.emplace());
    return *everywhere_;
  }

  bool TakeOneUnder(const Bar& bar, bool desperate) {
    const Kind kind = bar.kind.value_or(kCpu);
    const std::vector<Allocation*>& candidates = CandidatesEverywhere();
    for (size_t& next = next_under_[{bar.queue, kind, desperate}]; next < candidates.size();
         ++next) {
      Allocation* const candidate = candidates[next];
      const Request& request = *candidate->request;
      ++work_;
      if (victims_.IsTaken(*candidate) || !request.shape->kinds.Has(kind) ||
          !IsWithin(*request.leaf, *bar.queue) ||
          victims_.PriceOf(request).trigger == Trigger::kNone ||
          !victims_.Take(*candidate, desperate))
        continue;
      Record(candidate);
      return true;
    }
    return false;
  }

  bool MakeRoomUnderMaxes() {
    for (Bar bar = FindOverdraft(); bar; bar = FindOverdraft()) {
      if (!TakeOneUnder(bar, false) && !TakeOneUnder(bar, true)) return false;
    }
    return true;
  }

  // Each node that it frees room on is worth another look.
  void Record(Allocation* victim, const Node* cleared = nullptr) {
    taken_.emplace_back(victim, victims_.PriceOf(*victim->request).trigger);
    for (const Allocation* const member : victims_.UnitOf(victim)) {
      if (member->node != cleared &&
          std::ranges::binary_search(hopeful_, Number(member->node->id())))
        guesses_.push({.order = Number(member->node->id()), .node = member->node});
    }
  }

  bool AllowsChargesWith(Node& node) {
    if (shape_.volumes.empty()) return true;
    std::map<NodeId, Node*> nodes = {{node.id(), &node}};
    for (Node* const other : placed_) nodes[other->id()] = other;
    for (const auto& [id, hold] : view_.holds.by_id()) {
      if (&hold == own_) break;
      if (!hold.preempts() || hold.request->leaf != claimant_.leaf ||
          hold.request->shape->volumes != shape_.volumes)
        continue;
      for (const Site& site : hold.sites) nodes[site.node->id()] = site.node;
    }
    std::vector<Site> sites;
    sites.reserve(nodes.size());
    for (const auto& [id, other] : nodes) sites.push_back({other, 1});
    return view_.ledger.AllowsCharges(*claimant_.group, sites);
  }

  // Takes the victims for one more on the node, and says in the prospect what they cost.
  std::optional<std::vector<Allocation*>> Weigh(Prospect& prospect) {
    ++weighed_;
    met_plain_hold_ |= PlainHoldOn(*prospect.node) != nullptr;
    if (!AllowsChargesWith(*prospect.node)) return std::nullopt;
    const int64_t count = counts_[prospect.node] + 1;
    auto taken = on_nodes_.Clear(*prospect.node, count, /*desperate=*/false);
    prospect.desperate = !taken;
    if (!taken) taken = on_nodes_.Clear(*prospect.node, count, /*desperate=*/true);
    if (!taken) return taken;
    prospect.harm = {};
    for (const Allocation* const victim : *taken) prospect.harm.Add(victims_.HarmOf(*victim));
    return taken;
  }

  bool IsWorthAGuess() const {
    if (guesses_.empty()) return false;
    if (known_.empty() || known_.top().desperate) return true;
    const bool is_free = guesses_.top().harm == Harm();
    return known_.top() > guesses_.top() &&
           (is_free || weighed_ < kNodesWeighed + 2 * std::ssize(placed_));
  }

  // What a node costs changes as others are taken, so the best is weighed again before it is used.
  bool PlaceOne() {
    while (!guesses_.empty() || !known_.empty()) {
      Prospects& from = IsWorthAGuess() ? guesses_ : known_;
      Prospect prospect = from.top();
      from.pop();
      const auto taken = Weigh(prospect);
      if (!taken) continue;
      known_.push(prospect);
      if (known_.top().node != prospect.node || IsWorthAGuess()) {
        for (Allocation* const victim : *taken) victims_.PutBack(*victim);
        continue;
      }
      for (Allocation* const victim : *taken) Record(victim, prospect.node);
      ++counts_[prospect.node];
      placed_.push_back(prospect.node);
      return true;
    }
    return false;
  }

  bool IsNeeded(Allocation* victim) {
    return FindOverdraft() ||
           std::ranges::any_of(victims_.UnitOf(victim), [&](const Allocation* member) {
             const int64_t count = counts_[member->node];
             return count > 0 && on_nodes_.RoomOn(*member->node).Slots() < count;
           });
  }

  // A later victim may have made an earlier one needless.
  void SpareNeedless() {
    std::ranges::stable_sort(taken_, std::greater(),
                             [&](const auto& taken) { return victims_.HarmOf(*taken.first); });
    std::erase_if(taken_, [&](const auto& taken) {
      victims_.PutBack(*taken.first);
      if (!IsNeeded(taken.first)) return true;
      victims_.TakeAgain(*taken.first);
      return false;
    });
  }

  const PlanningView& view_;
  const Request& claimant_;
  const Shape& shape_;
  const Hold* own_;
  const bool yields_;
  int64_t& work_;
  VictimSet victims_;
  NodeVictims on_nodes_;

  std::vector<uint64_t> hopeful_;  // The ids of nodes, sorted.
  Prospects guesses_;
  Prospects known_;
  int64_t weighed_ = 0;
  bool met_plain_hold_ = false;
  Candidates& everywhere_;
  // Those before it in `everywhere_` are of no use under that max, calmly or desperately.
  absl::flat_hash_map<std::tuple<const Queue*, Kind, bool>, size_t> next_under_;

  std::vector<std::pair<Allocation*, Trigger>> taken_;  // One member stands for a gang.
  std::vector<Node*> placed_;
  absl::flat_hash_map<const Node*, int64_t> counts_;
};

// A large drain makes others short. Were they to preempt there, it would never end.
bool IsBeingDrained(const Node& node, const Claimant& claimant, absl::Time now) {
  const Request& request = claimant.request;
  return claimant.own == nullptr && std::ranges::any_of(node.holds, [&](const NodeHold& on_node) {
           const Hold& hold = *on_node.hold;
           return !hold.preempts() && hold.request != &request &&
                  !hold.LetsIn(request.group->stay, now) && !Outranks(request, hold) &&
                  (hold.overdue || OwedHours(*hold.request) > OwedHours(request) + kDeepDebtHours);
         });
}

// A run of the pool's nodes, which starts somewhere else for each app and each second.
void VisitSample(const PlanningView& view, const Request& request, int64_t count,
                 absl::FunctionRef<bool(Node&)> visit) {
  constexpr uint64_t kScatter = 2654435761;
  const auto& nodes = view.tables.nodes.by_id();
  const uint64_t seed = kScatter * (Number(request.app->id()) +
                                    static_cast<uint64_t>(absl::ToUnixSeconds(view.now())));
  auto at = nodes.lower_bound(NodeId{seed % Number(nodes.rbegin()->first)});
  for (size_t left = nodes.size(); left > 0 && count > 0; --left, ++at) {
    if (at == nodes.end()) at = nodes.begin();
    if (!NodeIndex::InPool(*at->second, *request.shape->pool)) continue;
    --count;
    visit(*at->second);
  }
}

}  // namespace

Preemption FindVictims(const PlanningView& view, const Claimant& claimant, int64_t most,
                       int64_t& work) {
  const Request& request = claimant.request;
  const Shape& shape = *request.shape;
  if (!VictimSet(view, claimant).IsEntitled()) return {};
  std::map<absl::string_view, std::vector<Node*>> by_label;
  std::vector<Node*>* const unlabelled = shape.same_label.empty() ? &by_label[""] : nullptr;
  const auto add = [&](Node& node) {
    if (!IsBeingDrained(node, claimant, view.now()) &&
        FindMisfit(node, request, view.ledger) == Misfit::kNone)
      (unlabelled != nullptr ? *unlabelled : by_label[*SharedLabelOf(node, shape)])
          .push_back(&node);
    return false;
  };
  if (claimant.own != nullptr) {
    for (const Site& site : claimant.own->sites) add(*site.node);
  } else if (const int64_t enough = claimant.most_nodes + 4 * most; shape.pool->nodes > enough) {
    VisitSample(view, request, enough, add);
  } else if (view.holds.by_id().empty() && shape.pool->selector.empty() &&
             shape.same_label.empty() && shape.volumes.empty() && !shape.kinds.Has(kGpu)) {
    // Nearly all will do, and listing them touches none.
    for (const auto& [id, node] : view.tables.nodes.by_id()) unlabelled->push_back(node.get());
  } else {
    NodeIndex::VisitLargeEnough(shape, add);
  }

  Preemption best;
  Candidates everywhere;
  absl::Time next_of_age = absl::InfiniteFuture();
  bool met_plain_hold = false;
  for (const auto& [label, nodes] : by_label) {
    Preemption plan = VictimSearch(view, claimant, everywhere, work).Plan(nodes, most);
    next_of_age = std::min(next_of_age, plan.next_of_age);
    met_plain_hold |= plan.met_plain_hold;
    if (plan.count > 0 && (best.count == 0 || plan.harm < best.harm)) best = std::move(plan);
  }
  best.next_of_age = next_of_age;
  best.met_plain_hold = met_plain_hold;
  return best;
}

}  // namespace fairshare
