// Thousandths by device id, as a map that lies in one piece of memory. Every grant of a GPU reads
// three.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace fairshare {

class DeviceAmounts {
 public:
  using Entry = std::pair<std::string, int64_t>;

  // NOLINTBEGIN(readability-identifier-naming): the names of a standard map.
  using mapped_type = int64_t;
  using value_type = Entry;
  using const_iterator = const Entry*;

  // "2" comes before "10".
  const Entry* begin() const { return entries_.data(); }
  const Entry* end() const { return begin() + entries_.size(); }
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

  const Entry* find(const std::string& id) const {
    const Entry* const place = PlaceOf(id);
    return place == end() || IsBefore(id, place->first) ? end() : place;
  }
  // NOLINTNEXTLINE(readability-container-contains): this is its definition.
  bool contains(const std::string& id) const { return find(id) != end(); }
  void erase(const std::string& id) { entries_.erase(find(id)); }
  // NOLINTEND(readability-identifier-naming)

  int64_t& operator[](const std::string& id) {
    const Entry* const place = PlaceOf(id);
    if (place == end() || IsBefore(id, place->first)) return entries_.emplace(place, id, 0)->second;
    return entries_[place - begin()].second;
  }
  bool operator==(const DeviceAmounts&) const = default;

 private:
  // Most ids are a digit or two, for which a call to memcmp costs more than the comparison.
  static bool IsBefore(const std::string& a, const std::string& b) {
    if (a.size() != b.size()) return a.size() < b.size();
    const auto [of_a, of_b] = std::ranges::mismatch(a, b);
    return of_a != a.end() && static_cast<uint8_t>(*of_a) < static_cast<uint8_t>(*of_b);
  }
  const Entry* PlaceOf(const std::string& id) const {
    return std::ranges::lower_bound(*this, id, IsBefore, &Entry::first);
  }

  absl::InlinedVector<Entry, 1> entries_;
};

}  // namespace fairshare
