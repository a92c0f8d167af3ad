// The recent events of one app, numbered from 1 with no gaps. An event is a pointer to the item
// that it happened to; the item knows which of its events has that number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace fairshare {

template <typename Item>
class EventLog {
 public:
  // Events in (forgotten(), last()] can be read.
  uint64_t forgotten() const { return before_first_slot_ + skipped_; }
  uint64_t last() const { return before_first_slot_ + slots_.size(); }
  const Item& at(uint64_t event) const { return *slots_[event - before_first_slot_ - 1]; }

  uint64_t Append(const Item& item) {
    slots_.push_back(&item);
    return last();
  }

  void ForgetThrough(uint64_t event) {
    if (event <= forgotten()) return;
    skipped_ = event - before_first_slot_;
    if (2 * skipped_ < slots_.size()) return;
    if (skipped_ < slots_.size()) {
      slots_.erase(slots_.begin(), slots_.begin() + static_cast<ptrdiff_t>(skipped_));
    } else {
      slots_.clear();
    }
    if (slots_.capacity() > 8 * (slots_.size() + 8)) slots_.shrink_to_fit();
    before_first_slot_ = event;
    skipped_ = 0;
  }

 private:
  std::vector<const Item*> slots_;
  uint64_t before_first_slot_ = 0;
  size_t skipped_ = 0;  // Slots at the front that are forgotten but not yet erased.
};

}  // namespace fairshare
