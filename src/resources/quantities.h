// Amounts of every resource kind in fixed lanes. Plain values: nothing here allocates.
#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "base/limits.h"

namespace fairshare {

// A lane. The KindTable gives it a name and a unit.
using Kind = int;
inline constexpr int kLanes = limits::kResourceKinds;
inline constexpr Kind kCpu = 0;
inline constexpr Kind kMemory = 1;
inline constexpr Kind kDisk = 2;
inline constexpr Kind kGpu = 3;

// A set of kinds, which iterates in lane order.
class KindSet {
 public:
  constexpr KindSet() = default;

  constexpr void Add(Kind kind) { bits_ |= 1U << kind; }
  constexpr bool Has(Kind kind) const { return (bits_ >> kind & 1U) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr int size() const { return std::popcount(bits_); }
  constexpr KindSet From(Kind kind) const { return KindSet(bits_ >> kind << kind); }
  constexpr KindSet operator&(KindSet other) const { return KindSet(bits_ & other.bits_); }
  constexpr KindSet operator|(KindSet other) const { return KindSet(bits_ | other.bits_); }
  constexpr auto operator<=>(const KindSet&) const = default;

  // A set is its own iterator: it points at its lowest kind.
  constexpr KindSet begin() const { return *this; }
  static constexpr KindSet end() { return {}; }
  constexpr Kind operator*() const { return std::countr_zero(bits_); }
  constexpr void operator++() { bits_ &= bits_ - 1; }

 private:
  constexpr explicit KindSet(uint32_t bits) : bits_(bits) {}

  uint32_t bits_ = 0;
};

// Sizes are in bytes and all else in thousandths. Values are checked against limits::kTotalUnits
// where they enter, so arithmetic does not look for overflow.
class Quantities {
 public:
  constexpr int64_t operator[](Kind kind) const { return lanes_[kind]; }
  constexpr int64_t& operator[](Kind kind) { return lanes_[kind]; }

  constexpr Quantities& operator+=(const Quantities& other) { return *this = *this + other; }
  constexpr Quantities& operator-=(const Quantities& other) { return *this = *this - other; }

  friend constexpr Quantities operator+(const Quantities& a, const Quantities& b) {
    Quantities sum;
#pragma GCC unroll 16
    for (Kind kind = 0; kind < kLanes; ++kind) sum[kind] = a[kind] + b[kind];
    return sum;
  }

  friend constexpr Quantities operator-(const Quantities& a, const Quantities& b) {
    Quantities difference;
#pragma GCC unroll 16
    for (Kind kind = 0; kind < kLanes; ++kind) difference[kind] = a[kind] - b[kind];
    return difference;
  }

  // Adds `times` x `other` in the lanes of `kinds`.
  constexpr void AddTimes(const Quantities& other, KindSet kinds, int64_t times) {
    for (const Kind kind : kinds) lanes_[kind] += other[kind] * times;
  }

  // Only `kinds` are compared: a node that is overdrawn in one kind can still give out another.
  constexpr bool FitsIn(const Quantities& room, KindSet kinds) const {
    for (const Kind kind : kinds) {
      if (lanes_[kind] > room[kind]) return false;
    }
    return true;
  }

  // The kinds with an amount above zero.
  constexpr KindSet Kinds() const {
    KindSet kinds;
    for (Kind kind = 0; kind < kLanes; ++kind) {
      if (lanes_[kind] > 0) kinds.Add(kind);
    }
    return kinds;
  }

  constexpr bool operator==(const Quantities&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Quantities& quantities) {
    return Hash::combine(std::move(hash), quantities.lanes_);
  }

 private:
  std::array<int64_t, kLanes> lanes_{};
};

static_assert(std::is_trivially_copyable_v<Quantities>);

// Lanes in the same units as Quantities, for values that need not be whole, such as shares.
using RealQuantities = std::array<double, kLanes>;

}  // namespace fairshare
