// The ordered index and the heap, against a full sort.
#include <algorithm>
#include <deque>

#include "scheduler/order/key_heap.h"
#include "scheduler/order/summary_tree.h"
#include "support/dice.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

struct Least {
  int size = 0;
  void Absorb(const Least& other) { size = std::min(size, other.size); }
  bool operator==(const Least&) const = default;
};

struct Item;
using Tree = SummaryTree<Item, OrderKey, Least, FairShareComparator>;
struct Item {
  Tree::Entry entry{this};
  size_t heap_place = kNotInHeap;
};

void CheckPartialViews(const Tree& tree, const KeyHeap<Item>& heap,
                       const std::vector<const Item*>& sorted, Dice& dice) {
  std::vector<const Item*> firsts;
  heap.Visit([&](const auto& slot) {
    firsts.push_back(slot.item);
    return firsts.size() == 5;
  });
  ASSERT_THAT(firsts, testing::ElementsAreArray(sorted.data(), std::min<size_t>(5, sorted.size())));
  for (const auto& slot : heap.slots()) ASSERT_EQ(slot.key, slot.item->entry.key());
  const OrderKey bound{.tier = dice.Between(0, 1), .standing = dice.Between(0, 4) / 4.0};
  const auto reaches = std::ranges::find_if_not(
      sorted, [&](const Item* item) { return kGoesBefore(item->entry.key(), bound); });
  ASSERT_EQ(tree.LowerBound(bound), reaches == sorted.end() ? nullptr : &(*reaches)->entry);
}

// Some become the first and keep their summary, as after a release.
void PutAtRandom(Item& item, size_t age, int step, Tree& tree, KeyHeap<Item>& heap, Dice& dice) {
  const bool leaps = item.entry.linked() && dice.OneIn(3);
  const OrderKey key{.tier = leaps ? 0 : dice.Between(0, 1),
                     .standing = leaps ? -step : dice.Between(0, 4) / 4.0,
                     .measure = dice.Between(0, 2) / 2.0,
                     .age = age};
  tree.Put(item.entry, key,
           leaps || dice.OneIn(3) ? Least(item.entry.summary()) : Least{dice.Between(1, 20)});
  heap.Put(item, key);
}

TEST(Order, AgreesWithAFullSort) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    std::deque<Item> items(dice.Pick({3, 14, 18, 80}));
    Tree tree;
    KeyHeap<Item> heap;
    size_t at = 0;
    for (int step = 0; step < 600; ++step) {
      at = dice.OneIn(4) ? at : dice.Below(items.size());
      if (dice.OneIn(step / 100 % 2 == 0 ? 8 : 1)) {
        tree.Remove(items[at].entry);
        heap.Remove(items[at]);
      } else {
        PutAtRandom(items[at], at, step, tree, heap, dice);
      }
      ASSERT_TRUE(tree.IsSound() && heap.IsSound());

      std::vector<const Item*> sorted;
      for (const Item& item : items) {
        if (item.entry.linked()) sorted.push_back(&item);
      }
      std::ranges::sort(sorted, {}, [](const Item* item) {
        const OrderKey& key = item->entry.key();
        return std::tie(key.tier, key.standing, key.measure, key.age);
      });
      ASSERT_EQ(heap.empty() ? nullptr : heap.top().item,
                sorted.empty() ? nullptr : sorted.front());

      ASSERT_NO_FATAL_FAILURE(CheckPartialViews(tree, heap, sorted, dice));
      const int room = dice.Between(0, 20);
      std::erase_if(sorted, [&](const Item* item) { return item->entry.summary().size > room; });
      std::vector<const Item*> visited;
      tree.Visit([&](const Least& least) { return least.size <= room; },
                 [&](const Tree::Entry& entry) {
                   visited.push_back(&entry.owner());
                   return false;
                 });
      ASSERT_EQ(visited, sorted);
    }
  }
}

}  // namespace
}  // namespace fairshare
