// The latest value of each key in some batches, as views into those. Neighbouring ids share a page,
// because a hash table with an entry for each allocation would miss the cache on every record.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "store/records.h"

namespace fairshare {

class LatestRecords {
 public:
  // No value is a delete.
  void Set(const RecordKey& key, std::optional<absl::string_view> value) {
    std::unique_ptr<Page>& page = pages_[PageKey(key)];
    if (page == nullptr) page = std::make_unique<Page>();
    page->written |= BitOf(key);
    page->present = value ? page->present | BitOf(key) : page->present & ~BitOf(key);
    if (value) page->values[key.id % kPageSize] = *value;
  }

  // Whether the key was put or deleted.
  bool Has(const RecordKey& key) const {
    const auto page = pages_.find(PageKey(key));
    return page != pages_.end() && (page->second->written & BitOf(key)) != 0;
  }

  template <typename Visitor>
  absl::Status VisitPresent(const Visitor& visit) const {
    for (const auto& [first, page] : pages_) {
      for (RecordKey key = first; key.id - first.id < kPageSize; ++key.id) {
        if ((page->present & BitOf(key)) != 0)
          RETURN_IF_ERROR(visit(key, page->values[key.id % kPageSize]));
      }
    }
    return absl::OkStatus();
  }

 private:
  static constexpr uint64_t kPageSize = 16;
  struct Page {
    uint32_t written = 0;
    uint32_t present = 0;
    std::array<absl::string_view, kPageSize> values;
  };

  static uint32_t BitOf(const RecordKey& key) { return 1U << key.id % kPageSize; }
  static RecordKey PageKey(RecordKey key) {
    key.id -= key.id % kPageSize;
    return key;
  }

  absl::flat_hash_map<RecordKey, std::unique_ptr<Page>> pages_;
};

}  // namespace fairshare
