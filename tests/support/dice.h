// Seeded choices that come out the same on every platform.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace fairshare {

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  // Inclusive.
  int Between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool OneIn(int chances) { return Between(1, chances) == 1; }
  size_t Below(size_t bound) { return engine_() % bound; }

  template <typename Value>
  Value Pick(std::initializer_list<Value> values) {
    return values.begin()[Below(values.size())];
  }
  template <typename List>
  auto& From(List& list) {
    return list[Below(list.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace fairshare
