// Owns the allocations, running and recently ended, and finds them by id.
// Neighbouring ids share a page, so the hash table is small and never pauses long to grow.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/prefetch.h"
#include "scheduler/model/app.h"
#include "scheduler/model/node.h"

namespace fairshare {

[[gnu::always_inline]] inline void PrefetchAll(const Allocation& allocation) {
  Prefetch(allocation.facts.id, allocation.facts.granted, allocation.facts.notice,
           allocation.request, allocation.newer);
}

// Those that have not ended, oldest first.
std::vector<Allocation*> AllocationsOf(const App& app);
std::vector<Allocation*> AllocationsOn(const Node& node);

class AllocationTable {
 public:
  AllocationId NextId() { return last_id_ = AllocationId{Number(last_id_) + 1}; }
  void SkipThrough(AllocationId id) { last_id_ = std::max(last_id_, id); }
  AllocationId last_id() const { return last_id_; }
  size_t size() const { return size_; }

  Allocation& Add(const AllocationFacts& facts) {
    std::unique_ptr<Page>& page = pages_[Number(facts.id) / kPageSize];
    if (page == nullptr) page = std::make_unique<Page>();
    ++page->used;
    ++size_;
    return *(page->slots[Number(facts.id) % kPageSize] = std::make_unique<Allocation>(facts));
  }

  Allocation* Find(AllocationId id) const {
    const auto page = pages_.find(Number(id) / kPageSize);
    return page == pages_.end() ? nullptr : page->second->slots[Number(id) % kPageSize].get();
  }

  // Those of the request that have not ended, oldest first.
  std::vector<Allocation*> Of(const Request& request) const;

  void Erase(const Allocation& allocation) {
    const auto page = pages_.find(Number(allocation.facts.id) / kPageSize);
    page->second->slots[Number(allocation.facts.id) % kPageSize] = nullptr;
    if (--page->second->used == 0) pages_.erase(page);
    --size_;
  }

 private:
  // With its count, a page is 256 bytes.
  static constexpr uint64_t kPageSize = 31;
  struct Page {
    size_t used = 0;
    std::array<std::unique_ptr<Allocation>, kPageSize> slots;
  };

  absl::flat_hash_map<uint64_t, std::unique_ptr<Page>> pages_;
  size_t size_ = 0;
  AllocationId last_id_{};
};

}  // namespace fairshare
