// Keeps equal heavy parts once. Most allocations hold one of a few sets of devices, so what they
// share stays in the cache, where a copy for each would not.
#pragma once

#include <array>

#include "base/fingerprint.h"
#include "resources/resources.h"

namespace fairshare {

class RecentHeavy {
 public:
  // One that is equal to `part`.
  CopyOnWrite<HeavyResources> Shared(CopyOnWrite<HeavyResources> part) {
    if (part.get() == nullptr) return part;
    uint64_t hash = 0;
    for (const auto& [id, thousandths] : part.get()->devices) hash = hash * 31 + Fingerprint(id);
    CopyOnWrite<HeavyResources>& recent = recent_[hash % recent_.size()];
    if (recent.get() == nullptr || *recent.get() != *part.get()) recent = std::move(part);
    return recent;
  }

  Resources Shared(Resources whole) {
    whole.heavy_ = Shared(std::move(whole.heavy_));
    return whole;
  }

 private:
  std::array<CopyOnWrite<HeavyResources>, 127> recent_;
};

}  // namespace fairshare
