// Quantities, plus the parts that few nodes have behind one copy-on-write pointer.
// A value and its copies stay on one thread.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "resources/copy_on_write.h"
#include "resources/device_amounts.h"
#include "resources/port_set.h"
#include "resources/quantities.h"

namespace fairshare {

inline constexpr int64_t kWholeDevice = 1000;

// Resources that have an identity as well as an amount.
struct HeavyResources {
  struct Volume {
    int64_t bytes = 0;
    int64_t holders = 0;  // The volume goes with its last holder.
    bool shared = false;  // It may have more than one.

    bool operator==(const Volume&) const = default;
  };

  HeavyResources& operator+=(const HeavyResources& other);
  // `other` must be contained in this.
  HeavyResources& operator-=(const HeavyResources& other);
  bool operator==(const HeavyResources&) const = default;

  PortSet ports;
  DeviceAmounts devices;
  std::map<std::string, Volume> volumes;
  std::map<std::string, Quantities> reservations;  // By queue path.
};

class Resources {
 public:
  Resources() = default;
  explicit Resources(const Quantities& quantities) : quantities_(quantities) {}

  const Quantities& quantities() const { return quantities_; }

  // Null for plain resources.
  const HeavyResources* heavy() const { return heavy_.get(); }
  HeavyResources& mutable_heavy() { return heavy_.Write(); }

  Resources& operator+=(const Resources& other) {
    quantities_ += other.quantities_;
    if (other.heavy() != nullptr) [[unlikely]]
      AddHeavy(other.heavy_);
    return *this;
  }

  Resources& operator-=(const Resources& other) {
    quantities_ -= other.quantities_;
    if (other.heavy() != nullptr) [[unlikely]]
      SubtractHeavy(other.heavy_);
    return *this;
  }

  friend Resources operator+(const Resources& a, const Resources& b) {
    if (b.heavy() != nullptr) [[unlikely]]
      return Resources(a) += b;
    return {a.quantities_ + b.quantities_, a.heavy_};
  }

  friend Resources operator-(const Resources& a, const Resources& b) {
    if (b.heavy() != nullptr) [[unlikely]]
      return Resources(a) -= b;
    return {a.quantities_ - b.quantities_, a.heavy_};
  }

  bool operator==(const Resources& other) const;

 private:
  friend class RecentHeavy;

  Resources(const Quantities& quantities, CopyOnWrite<HeavyResources> heavy)
      : quantities_(quantities), heavy_(std::move(heavy)) {}

  // By value: the extra owner keeps `r -= r` from reading the part that it is writing.
  void AddHeavy(CopyOnWrite<HeavyResources> other);
  void SubtractHeavy(CopyOnWrite<HeavyResources> other);

  Quantities quantities_;
  CopyOnWrite<HeavyResources> heavy_;
};

}  // namespace fairshare
