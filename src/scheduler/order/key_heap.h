// A min-heap by OrderKey whose items know their place, so that any of them can be moved or removed.
// As in SummaryTree, an item that becomes the first is only noted as the front runner.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "scheduler/order/comparator.h"

namespace fairshare {

inline constexpr size_t kNotInHeap = std::numeric_limits<size_t>::max();

// Item needs a member `size_t heap_place = kNotInHeap`.
template <typename Item>
class KeyHeap {
 public:
  struct Slot {
    OrderKey key;
    Item* item;
  };

  bool empty() const { return slots_.empty(); }
  size_t size() const { return slots_.size(); }
  const Slot& top() const { return front_runner_.item != nullptr ? front_runner_ : slots_.front(); }
  // In no set order.
  auto slots() const {
    return std::views::transform(slots_, [this](const Slot& slot) -> const Slot& {
      return slot.item == front_runner_.item ? front_runner_
                                             : slot;  // NOLINT(*-const-ref-from-parameter)
    });
  }

  // Calls `stop_at(slot)` in order, until it returns true.
  template <typename Visitor>
  void Visit(const Visitor& stop_at) const {
    if (empty() || stop_at(top())) return;
    const auto later = [&](size_t a, size_t b) {
      return kGoesBefore(slots_[b].key, slots_[a].key);
    };
    for (absl::InlinedVector<size_t, 32> next(1); !next.empty();) {
      std::ranges::pop_heap(next, later);
      const size_t place = next.back();
      next.pop_back();
      if (slots_[place].item != top().item && stop_at(slots_[place])) return;
      for (size_t child = 2 * place + 1; child < std::min(2 * place + 3, slots_.size()); ++child) {
        next.push_back(child);
        std::ranges::push_heap(next, later);
      }
    }
  }

  // Put never allocates while the heap holds at most `size` items.
  void Reserve(size_t size) {
    if (size > slots_.capacity()) slots_.reserve(std::max(size, 2 * slots_.capacity()));
  }

  // Inserts the item, or moves it.
  void Put(Item& item, const OrderKey& key) {
    CatchUpBefore(item);
    if (item.heap_place == kNotInHeap) {
      item.heap_place = slots_.size();
      slots_.emplace_back();
    } else if (item.heap_place > 0 && kGoesBefore(key, slots_.front().key)) {
      front_runner_ = {key, &item};
      return;
    } else if (key == slots_[item.heap_place].key) {
      return;
    }
    Settle(item.heap_place, {key, &item});
  }

  // Does nothing if the item is not in the heap.
  void Remove(Item& item) {
    if (item.heap_place == kNotInHeap) return;
    CatchUpBefore(item);
    const Slot last = slots_.back();
    slots_.pop_back();
    if (last.item != &item) Settle(item.heap_place, last);
    item.heap_place = kNotInHeap;
  }

  bool IsSound() const {
    for (size_t place = 0; place < slots_.size(); ++place) {
      if (slots_[place].item->heap_place != place) return false;
      if (place > 0 && kGoesBefore(slots_[place].key, slots_[(place - 1) / 2].key)) return false;
    }
    return front_runner_.item == nullptr || kGoesBefore(front_runner_.key, slots_.front().key);
  }

 private:
  void CatchUpBefore(const Item& changing) {
    Item* const item = std::exchange(front_runner_.item, nullptr);
    if (item != nullptr && item != &changing) Settle(item->heap_place, {front_runner_.key, item});
  }

  void Settle(size_t hole, const Slot& slot) {
    while (hole > 0 && kGoesBefore(slot.key, slots_[(hole - 1) / 2].key)) {
      Fill(hole, slots_[(hole - 1) / 2]);
      hole = (hole - 1) / 2;
    }
    for (size_t child = 2 * hole + 1; child < slots_.size(); child = 2 * hole + 1) {
      if (child + 1 < slots_.size() && kGoesBefore(slots_[child + 1].key, slots_[child].key))
        ++child;
      if (!kGoesBefore(slots_[child].key, slot.key)) break;
      Fill(hole, slots_[child]);
      hole = child;
    }
    Fill(hole, slot);
  }

  void Fill(size_t place, const Slot& slot) {
    slots_[place] = slot;
    slot.item->heap_place = place;
  }

  std::vector<Slot> slots_;
  Slot front_runner_{};
};

}  // namespace fairshare
