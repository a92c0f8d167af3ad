#include "scheduler/planning/line.h"

#include <algorithm>

#include "scheduler/accounting/keys.h"

namespace fairshare {
namespace {

constexpr size_t kLeastOfALeaf = 16;
constexpr size_t kSharedByAllLeaves = 1024;
// A pass is one pause of the loop, so with very many leaves each gets fewer places.
constexpr size_t kMostOfAllLeaves = kLeastOfALeaf * kSharedByAllLeaves;

struct Place {
  Request* request;
  OrderKey key;
};

void SortByKey(std::vector<Place>& places) {
  // Most are sorted already, and a stable sort allocates.
  if (!std::ranges::is_sorted(places, kGoesBefore, &Place::key))
    std::ranges::stable_sort(places, kGoesBefore, &Place::key);
}

void AddFirstOf(const ShapeGroup& group, size_t most, std::vector<Place>& places) {
  group.waiting.VisitFirst(most, [&](const KeyHeap<Ask>::Slot& slot) {
    const auto& requests = slot.item->waiting;
    for (size_t i = 0; i < std::min(requests.size(), most); ++i) {
      Place& place = places.emplace_back(Place{requests[requests.size() - 1 - i], slot.key});
      place.key.request = place.request->ordinal;
    }
  });
}

std::vector<Place> LineOfLeaf(const Queue& leaf, size_t most) {
  std::vector<Place> places;
  for (const std::unique_ptr<Part>& part : leaf.parts) {
    size_t groups = 0;
    part->groups.Visit([](const WaitingSummary& /*any*/) { return true; },
                       [&](const WaitingOrder<ShapeGroup>::Entry& entry) {
                         // Each group before it has at least one request ahead of all of its own.
                         AddFirstOf(entry.owner(), most - groups, places);
                         return ++groups == most;
                       });
  }
  SortByKey(places);
  places.resize(std::min(places.size(), std::max(most, kLeastOfALeaf)));
  for (Place& place : places) place.key.ratio = kNoShare;
  return places;
}

std::vector<Place> LineOf(const Queue& queue, const QueueTree& tree, size_t most) {
  if (queue.is_leaf()) return LineOfLeaf(queue, most);
  std::vector<Place> places;
  for (const Queue* const child : queue.children) {
    if (child->totals.pending() == 0) continue;
    const double measure = WeightedMeasure(*child, tree);
    const size_t first = places.size();
    for (const Place& below : LineOf(*child, tree, most)) {
      OrderKey key =
          OnBehalfOf(QueueKey(*child, below.request->shape->kinds, measure), below.key.ratio);
      // The child's own order stands, among work that its min treats alike.
      if (places.size() > first && places.back().key.tier == key.tier)
        key.ratio = std::max(key.ratio, places.back().key.ratio);
      places.push_back({below.request, key});
    }
  }
  SortByKey(places);
  return places;
}

}  // namespace

std::vector<Request*> Line(const PlanningView& view) {
  const size_t parts = std::max<size_t>(1, view.ledger.leaf_parts());
  const size_t most = std::max(kSharedByAllLeaves / parts,
                               std::clamp<size_t>(kMostOfAllLeaves / parts, 1, kLeastOfALeaf));
  std::vector<Request*> line;
  for (const Place& place : LineOf(view.tables.tree.root(), view.tables.tree, most))
    line.push_back(place.request);
  return line;
}

}  // namespace fairshare
