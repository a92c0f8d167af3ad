// Who goes first: one key type and one order, for queues and for apps.
#pragma once

#include <cstdint>

namespace fairshare {

// Lower goes first, field by field. accounting/keys.h computes the fields.
//
//   field     for a queue or user                 for an app
//   tier      0 if its min covers the request     minus its priority
//   standing  usage / fair share, less its lag    0
//   measure   usage / weight                      usage / weight, or 0 under fifo
//   age       its place in the file, or arrival   its id
//   request   0                                   which of its requests
struct OrderKey {
  int32_t tier = 0;
  uint32_t request = 0;
  double standing = 0;
  double measure = 0;
  uint64_t age = 0;

  bool operator==(const OrderKey&) const = default;
};

inline constexpr int32_t kCoveredTier = 0;
inline constexpr int32_t kUncoveredTier = 1;

// A strict total order among siblings, as no field is ever NaN. It reads only cached values.
struct FairShareComparator {
  bool operator()(const OrderKey& a, const OrderKey& b) const {
    if (a.tier != b.tier) return a.tier < b.tier;
    if (a.standing != b.standing) return a.standing < b.standing;
    if (a.measure != b.measure) return a.measure < b.measure;
    if (a.age != b.age) return a.age < b.age;
    return a.request < b.request;
  }
};

inline constexpr FairShareComparator kGoesBefore;

}  // namespace fairshare
