// Who goes first: one key type and one order, for queues and for apps.
#pragma once

#include <cstdint>

namespace fairshare {

// Lower goes first, field by field. accounting/keys.h computes the fields.
//
//   field    for a queue                        for an app in its leaf
//   tier     0 if its min covers the request    minus its priority
//   ratio    usage / fair share                 0
//   measure  usage / weight                     usage / weight, or 0 under fifo
//   past     past usage / weight, with history  0
//   age      its place in the queue file        its id
//   request  0                                  which of its requests
struct OrderKey {
  int32_t tier = 0;
  uint32_t request = 0;
  double ratio = 0;
  double measure = 0;
  double past = 0;
  uint64_t age = 0;

  bool operator==(const OrderKey&) const = default;
};

inline constexpr int32_t kCoveredTier = 0;
inline constexpr int32_t kUncoveredTier = 1;

// A strict total order among siblings, as no field is ever NaN. It reads only cached values.
struct FairShareComparator {
  bool operator()(const OrderKey& a, const OrderKey& b) const {
    if (a.tier != b.tier) return a.tier < b.tier;
    if (a.ratio != b.ratio) return a.ratio < b.ratio;
    if (a.measure != b.measure) return a.measure < b.measure;
    if (a.past != b.past) return a.past < b.past;
    if (a.age != b.age) return a.age < b.age;
    return a.request < b.request;
  }
};

inline constexpr FairShareComparator kGoesBefore;

}  // namespace fairshare
