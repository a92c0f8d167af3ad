// Hands values from other threads to one that waits in poll. Thread-safe.
#pragma once

#include <sys/eventfd.h>

#include <mutex>
#include <utility>
#include <vector>

#include "base/files.h"

namespace fairshare {

class Doorbell {
 public:
  int descriptor() const { return event_.get(); }
  void Ring() const { eventfd_write(event_.get(), 1); }
  void Clear() const {
    eventfd_t rings = 0;
    eventfd_read(event_.get(), &rings);
  }

 private:
  FileHandle event_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

template <typename Value>
class Mailbox {
 public:
  explicit Mailbox(const Doorbell& bell) : bell_(bell) {}

  void Post(Value value) {
    const std::lock_guard lock(mutex_);
    values_.push_back(std::move(value));
    bell_.Ring();
  }
  std::vector<Value> TakeAll() {
    const std::lock_guard lock(mutex_);
    return std::exchange(values_, {});
  }

 private:
  const Doorbell& bell_;
  std::mutex mutex_;
  std::vector<Value> values_;
};

}  // namespace fairshare
