#include "scheduler/planning/line.h"

#include <algorithm>

#include "scheduler/accounting/keys.h"

namespace fairshare {
namespace {

void SortByKey(std::vector<Place>& places, size_t first) {
  const auto begin = places.begin() + static_cast<ptrdiff_t>(first);
  // Most are sorted already, and a stable sort allocates.
  if (!std::ranges::is_sorted(begin, places.end(), kGoesBefore, &Place::key))
    std::ranges::stable_sort(begin, places.end(), kGoesBefore, &Place::key);
}

class LineBuilder {
 public:
  LineBuilder(const QueueTree& tree, const LineFilter& filter, int64_t& work)
      : tree_(tree), filter_(filter), work_(work) {}

  std::vector<Place> Build() && {
    AddBelow(tree_.root());
    return std::move(places_);
  }

 private:
  // Returns whether its place is that of its very first request.
  bool Add(ShapeGroup& group) {
    ++work_;
    const Request* const unheld = FirstUnheld(group);
    const Request& request = unheld == nullptr ? group.first() : *unheld;
    places_.push_back({.group = &group, .key = request.app->key});
    places_.back().key.request = request.ordinal;
    return unheld == &group.first();
  }

  void AddGroups(const Part& part) {
    const bool has_one_pool = part.demands.size() == 1;
    uint64_t shadowed = 0;
    bool lacks_always = filter_.always != nullptr && filter_.always->part == &part;
    part.groups.Visit(
        [&](const WaitingSummary& waiting) {
          return (waiting.marks & WaitingSummary::kPools & ~shadowed) != 0;
        },
        [&](const WaitingOrder<ShapeGroup>::Entry& entry) {
          ShapeGroup& group = entry.owner();
          lacks_always &= &group != filter_.always;
          if (Add(group) && filter_.shadows(group)) shadowed |= group.shape->pool->bit;
          return has_one_pool && shadowed != 0;
        });
    if (lacks_always) Add(*filter_.always);
    for (const auto& [pool, demand] : part.demands) {
      work_ += std::ssize(demand.limited_groups) / 4;
      for (const auto& [id, group] : demand.limited_groups) {
        if (group->barred_by != nullptr && group->viable && !group->waiting.empty()) Add(*group);
      }
    }
  }

  void AddApps(const Contender& owner) {
    const size_t first = places_.size();
    for (const std::unique_ptr<Part>& part : owner.parts) AddGroups(*part);
    SortByKey(places_, first);
    absl::InlinedVector<const Demand*, 4> waiting;
    for (size_t i = first; i < places_.size(); ++i) {
      const ShapeGroup& group = *places_[i].group;
      places_[i].key.standing = kNoShare;
      places_[i].behind_own = std::ranges::count(waiting, group.demand) > 0;
      if (!places_[i].behind_own && !group.unholdable && group.barred_by == nullptr &&
          FirstUnheld(group) != nullptr)
        waiting.push_back(group.demand);
    }
  }

  // Its places get the keys that they have among its siblings' places.
  void AddChild(const Contender& child) {
    ++work_;
    const bool has_always =
        filter_.always != nullptr && IsWithin(*filter_.always->part->owner, child);
    if (child.totals.pending() == 0 || (!has_always && !filter_.admits(child))) return;
    const size_t first = places_.size();
    AddBelow(child);
    const double measure = WeightedMeasure(child, tree_);
    for (size_t i = first; i < places_.size(); ++i) {
      const Part* part = places_[i].group->part;
      while (part->owner != &child) part = part->parent;
      OrderKey& key = places_[i].key =
          KeyOf(*part,
                StandingOf(*part, RatiosOf(*part->owner, part->kinds), places_[i].key.standing) +
                    DebtTerm(*part, *places_[i].group->part),
                measure);
      // The child's own order stands, among work that its min treats alike.
      if (i > first && places_[i - 1].key.tier == key.tier)
        key.standing = std::max(key.standing, places_[i - 1].key.standing);
    }
    work_ += static_cast<int64_t>(places_.size() - first);
  }

  void AddBelow(const Contender& contender) {
    if (contender.has_apps) {
      AddApps(contender);
      return;
    }
    const size_t first = places_.size();
    for (const Queue* const child : contender.queue->children) AddChild(*child);
    for (const auto& [name, user] : contender.queue->users) AddChild(user);
    SortByKey(places_, first);
  }

  const QueueTree& tree_;
  const LineFilter& filter_;
  int64_t& work_;
  std::vector<Place> places_;
};

}  // namespace

std::vector<Place> Line(const PlanningView& view, const LineFilter& filter, int64_t& work) {
  return LineBuilder(view.tables.tree, filter, work).Build();
}

Request* FirstRequest(const ShapeGroup& group, absl::FunctionRef<bool(const Request&)> is_wanted) {
  Request* found = nullptr;
  group.waiting.Visit([&](const KeyHeap<Ask>::Slot& slot) {
    const auto& requests = slot.item->waiting;
    const auto at = std::find_if(requests.rbegin(), requests.rend(),
                                 [&](const Request* request) { return is_wanted(*request); });
    if (at != requests.rend()) found = *at;
    return found != nullptr;
  });
  return found;
}

}  // namespace fairshare
