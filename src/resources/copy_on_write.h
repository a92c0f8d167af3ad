// An optional value that copies share until one of them writes.
// The count is not atomic, so a value and all its copies must stay on one thread.
#pragma once

#include <cstddef>
#include <utility>

namespace fairshare {

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDelete*): the analyzer does not follow reference counts.
template <typename T>
class CopyOnWrite {
 public:
  CopyOnWrite() = default;
  CopyOnWrite(const CopyOnWrite& other) : shared_(other.shared_) {
    if (shared_ != nullptr) ++shared_->owners;
  }
  CopyOnWrite(CopyOnWrite&& other) noexcept : shared_(std::exchange(other.shared_, nullptr)) {}
  CopyOnWrite& operator=(CopyOnWrite other) noexcept {
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~CopyOnWrite() {
    if (shared_ != nullptr && --shared_->owners == 0) Destroy(shared_);
  }

  // Null if nothing was ever written.
  const T* get() const { return shared_ == nullptr ? nullptr : &shared_->value; }

  // The reference must not be kept past the next copy, or the copy would see later writes.
  T& Write() {
    if (shared_ == nullptr) {
      shared_ = new Shared{};
    } else if (shared_->owners > 1) {
      --std::exchange(shared_, new Shared{.value = shared_->value})->owners;
    }
    return shared_->value;
  }

 private:
  struct Shared {
    T value;
    size_t owners = 1;
  };

  // Out of line, so that the common path of the destructor stays a test and a decrement.
  [[gnu::noinline]] static void Destroy(Shared* shared) { delete shared; }

  Shared* shared_ = nullptr;
};
// NOLINTEND(clang-analyzer-cplusplus.NewDelete*)

}  // namespace fairshare
