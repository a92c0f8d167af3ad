#include "scheduler/planning/forecast.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "scheduler/holds/precedence.h"
#include "scheduler/placement/misfit.h"

namespace fairshare {
namespace {

// Each way of finding likely nodes gives this many, and two more for each member of a gang.
constexpr int64_t kLikelyNodes = 8;
// A node that is of no use counts as this part of one.
constexpr int64_t kLooksPerNode = 4;
// In a pool of up to so many nodes, all are compared.
constexpr int64_t kFewNodes = 32;

}  // namespace

bool Outlook::IsSoonerThan(const Outlook& other) const {
  if (!possible || !other.possible) return possible;
  if (wait != other.wait) return wait < other.wait;
  return !other.certain && (certain || total_wait < other.total_wait);
}

bool MayGoBefore(const Request& request, const Hold& hold, absl::Time now) {
  return hold.far && hold.request != &request &&
         hold.LetsIn(request.group->stay, now + request.leaf->settings.contention.hold_limit);
}

// Of the first openings that are enough for all members. It has no sites yet.
Outlook Forecast::Judge(const std::vector<Opening>& openings) const {
  int64_t left = request_.shape->members;
  Outlook outlook;
  for (auto at = openings.begin(); at != openings.end() && left > 0; left -= (at++)->site.count) {
    outlook.wait = std::max(outlook.wait, at->wait);
    outlook.gap = std::max(outlook.gap, at->gap);
    outlook.certain = outlook.certain && at->certain;
    outlook.total_wait += at->wait * std::min(left, at->site.count);
  }
  outlook.possible = left <= 0;
  return outlook;
}

// `openings` are by their wait, after those of the `needed` node.
std::vector<Site> Forecast::Choose(const Outlook& outlook, std::vector<Opening>& openings,
                                   const Node* needed) const {
  if (outlook.certain) {
    // Of the room that comes in time it takes the last, which leaves the rest to longer work.
    std::erase_if(openings, [&](const Opening& opening) {
      return !opening.certain || opening.wait > outlook.wait;
    });
    std::ranges::stable_sort(openings, std::greater(), [&](const Opening& opening) {
      return std::pair(opening.site.node == needed, opening.wait);
    });
  }
  int64_t left = request_.shape->members;
  std::vector<Site> sites;
  absl::flat_hash_map<const Node*, size_t> places(std::min<size_t>(left, openings.size()));
  for (auto at = openings.begin(); left > 0; ++at) {
    const auto [place, is_new] = places.try_emplace(at->site.node, sites.size());
    if (is_new) sites.push_back({at->site.node, 0});
    const int64_t taken = std::min(left, at->site.count);
    sites[place->second].count += taken;
    left -= taken;
  }
  return sites;
}

Outlook Forecast::Current() {
  std::vector<Opening> openings;
  openings.reserve(own_->sites.size());
  for (const Site& site : own_->sites) {
    if (IsOpen(*site.node, {})) AddOpeningsOn(*site.node, site.count, openings);
  }
  return Judge(openings);
}

// The holds that stand before its own have made sure that they are gone in time.
bool Forecast::IsOpen(const Node& node, const Scope& scope) {
  const NodeHold* const own = own_ == nullptr ? nullptr : HoldOn(*own_, node);
  for (size_t i = own == nullptr ? 0 : own - node.holds.data() + 1; i < node.holds.size(); ++i) {
    const Hold& other = *node.holds[i].hold;
    if (other.preempts() || scope.displaces == Scope::kAnybody) continue;
    if (own != nullptr && own_->certain && own_->gap_ends + request_.group->stay <= other.gap_ends)
      continue;
    if (scope.goes_before && MayGoBefore(request_, other, view_.now())) {
      went_before_ = true;
      continue;
    }
    if (!Outranks(request_, other)) return false;
    met_outranked_ = true;
    if (scope.displaces == Scope::kNobody) return false;
  }
  return true;
}

// Its turn on the node comes after that of the holds which stand before its own.
void Forecast::AddOpeningsOn(Node& node, int64_t most, std::vector<Opening>& openings) {
  const auto before = std::ssize(openings);
  AddOpenings(view_, request_, node, most, openings, work_);
  const NodeHold* const own = own_ == nullptr ? nullptr : HoldOn(*own_, node);
  for (const NodeHold* earlier = node.holds.data(); own != nullptr && earlier != own; ++earlier) {
    const absl::Duration gone =
        earlier->hold->starts_by() + earlier->hold->request->group->stay - view_.now();
    if (gone == absl::InfiniteDuration()) continue;
    for (auto at = openings.begin() + before; at != openings.end(); ++at) {
      at->wait = std::max(at->wait, gone);
      at->gap = std::max(at->gap, gone);
    }
  }
}

// Returns whether the node is of any use.
bool Forecast::Consider(Node& node, const Scope& scope) {
  const Shape& shape = *request_.shape;
  ++work_;
  if (!seen_.insert(&node).second || !IsOpen(node, scope) ||
      FindMisfit(node, request_, view_.ledger) != Misfit::kNone)
    return false;
  Offer& offer = by_label_[*SharedLabelOf(node, shape)];
  const auto before = std::ssize(offer.openings);
  AddOpeningsOn(node, shape.members, offer.openings);
  const auto is_uncertain = [](const Opening& opening) { return !opening.certain; };
  if (scope.only_certain)
    offer.openings.erase(
        std::find_if(offer.openings.begin() + before, offer.openings.end(), is_uncertain),
        offer.openings.end());
  for (auto at = offer.openings.begin() + before; at != offer.openings.end(); ++at)
    offer.slots += at->site.count;
  slots_ = std::max(slots_, offer.slots);
  return true;
}

void Forecast::Gather(const Scope& scope) {
  const Shape& shape = *request_.shape;
  const int64_t likely = kLooksPerNode * (kLikelyNodes + 2 * shape.members);
  int64_t left = 0;
  const auto consider = [&](Node& node) {
    return (left -= Consider(node, scope) ? kLooksPerNode : 1) <= 0;
  };
  if (own_ != nullptr) {
    for (const Site& site : own_->sites) Consider(*site.node, scope);
  }
  if (scope.hint != nullptr) Consider(*scope.hint, scope);
  if (scope.needs_hint && (slots_ == 0 || slots_ >= shape.members)) return;
  if (scope.only != nullptr) {
    for (Node* const node : *scope.only) Consider(*node, scope);
    return;
  }
  if (shape.pool->nodes <= kFewNodes + 4 * shape.members) {
    NodeIndex::VisitLargeEnough(shape, [&](Node& node) {
      Consider(node, scope);
      return false;
    });
    return;
  }
  Quantities half;
  for (const Kind kind : shape.kinds) half[kind] = shape.amounts[kind] / 2;
  Quantities any;
  any[kGpu] = 1;
  for (const Quantities& free : {shape.amounts, half, any}) {
    left = likely;
    NodeIndex::Visit(*shape.pool, Sketch(free, shape.kinds), NodeIndex::Order::kEmptiestFirst,
                     consider);
  }
  left = 2 * likely;
  for (const auto& [deadline, id] : view_.deadlines) {
    if (consider(*view_.tables.allocations.Find(id)->node)) break;
  }
  if (slots_ < shape.members)
    NodeIndex::VisitLargeEnough(
        shape, [&](Node& node) { return Consider(node, scope) && slots_ >= shape.members; });
}

// False if not even the whole cluster, with all that ends sooner, would have room for it.
bool Forecast::MayBeSoonerThan(const Outlook& other, const Scope& scope) const {
  const Queue& root = view_.tables.tree.root();
  const bool has_guesses =
      !scope.only_certain && std::ssize(view_.deadlines) < root.totals.running();
  if (!other.possible || !other.certain || has_guesses) return true;
  const Shape& shape = *request_.shape;
  const absl::Time start = view_.now() + other.wait;
  Quantities room = view_.index.unused() + root.leaving;
  for (const auto& [deadline, id] : view_.deadlines) {
    if (deadline >= start || shape.total.FitsIn(room, shape.kinds)) break;
    room.AddTimes(view_.tables.allocations.Find(id)->request->shape->amounts, shape.kinds, 1);
  }
  return shape.total.FitsIn(room, shape.kinds);
}

// It may go before a far hold only if it does start soon.
Outlook Forecast::Best(Scope scope, const Outlook& to_beat) {
  if (!MayBeSoonerThan(to_beat, scope)) return to_beat;
  went_before_ = false;
  Outlook best = BestIn(scope, to_beat);
  if (!went_before_ || best.sites.empty() ||
      best.wait <= request_.leaf->settings.contention.hold_limit)
    return best;
  scope.goes_before = false;
  return BestIn(scope, to_beat);
}

Outlook Forecast::BestIn(const Scope& scope, Outlook to_beat) {
  seen_.clear();
  seen_.reserve(std::min(request_.shape->pool->nodes, kFewNodes + 4 * request_.shape->members));
  by_label_.clear();
  slots_ = 0;
  Gather(scope);
  Outlook best = std::move(to_beat);
  const Node* const needed = scope.needs_hint ? scope.hint : nullptr;
  for (auto& [label, offer] : by_label_) {
    // Counting is cheaper than sorting, and most often nothing would be sooner.
    int64_t sooner = 0;
    for (const Opening& opening : offer.openings)
      sooner +=
          !best.possible || !best.certain || opening.wait < best.wait ? opening.site.count : 0;
    if (sooner < request_.shape->members) continue;
    std::ranges::stable_sort(offer.openings, {}, [&](const Opening& opening) {
      return std::pair(opening.site.node != needed, opening.wait);
    });
    if (needed != nullptr && offer.openings.front().site.node != needed) continue;
    Outlook outlook = Judge(offer.openings);
    if (!outlook.IsSoonerThan(best)) continue;
    outlook.sites = Choose(outlook, offer.openings, needed);
    if (view_.ledger.AllowsCharges(*request_.group, outlook.sites)) best = std::move(outlook);
  }
  return best;
}

}  // namespace fairshare
