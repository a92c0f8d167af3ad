// Quantities rounded to floats, which the indexes compare in four vector instructions.
// Rounding keeps order, so what fits exactly also fits as a sketch. The reverse can fail, so a
// sketch may only rule things out.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "resources/quantities.h"

namespace fairshare {

class Sketch {
 public:
  Sketch() = default;

  // Lanes outside `kinds`, and overdrawn ones, are zero.
  Sketch(const Quantities& quantities, KindSet kinds) {
    // Whole groups are stored, since reading a group back stalls on a store to one of its lanes.
    const auto lane = [&](Kind kind) {
      return kinds.Has(kind) ? static_cast<float>(std::max<int64_t>(quantities[kind], 0)) : 0;
    };
    for (Kind first = 0; !kinds.From(first).empty(); first += kWidth) {
      groups_[first / kWidth] =
          Group{lane(first), lane(first + 1), lane(first + 2), lane(first + 3)};
    }
  }

  static Sketch Unlimited() {
    Sketch sketch;
    sketch.groups_.fill(Group{} + std::numeric_limits<float>::infinity());
    return sketch;
  }

  void Set(Kind kind, int64_t amount) {
    groups_[kind / kWidth][kind % kWidth] = static_cast<float>(std::max<int64_t>(amount, 0));
  }

  float operator[](Kind kind) const { return groups_[kind / kWidth][kind % kWidth]; }

  void LowerTo(const Sketch& other) {
#pragma GCC unroll 4
    for (int i = 0; i < kGroups; ++i) {
      groups_[i] = other.groups_[i] < groups_[i] ? other.groups_[i] : groups_[i];
    }
  }

  void RaiseTo(const Sketch& other) {
#pragma GCC unroll 4
    for (int i = 0; i < kGroups; ++i) {
      groups_[i] = other.groups_[i] > groups_[i] ? other.groups_[i] : groups_[i];
    }
  }

  bool MayFitIn(const Sketch& room) const {
    Mask above{};
#pragma GCC unroll 4
    for (int i = 0; i < kGroups; ++i) above |= groups_[i] > room.groups_[i];
    return IsClear(above);
  }

  bool operator==(const Sketch& other) const {
    Mask different{};
#pragma GCC unroll 4
    for (int i = 0; i < kGroups; ++i) different |= groups_[i] != other.groups_[i];
    return IsClear(different);
  }

 private:
  static constexpr int kWidth = 4;
  static constexpr int kGroups = kLanes / kWidth;
  using Group [[gnu::vector_size(16)]] = float;
  using Mask [[gnu::vector_size(16)]] = int32_t;

  static bool IsClear(Mask mask) {
    const auto halves = std::bit_cast<std::array<uint64_t, 2>>(mask);
    return (halves[0] | halves[1]) == 0;
  }

  std::array<Group, kGroups> groups_{};
};

}  // namespace fairshare
