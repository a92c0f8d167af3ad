// Shares what was read from the core between all who ask the same. An answer is kept for a hundred
// times what it cost the loop, so one question takes a hundredth of the loop however often it is
// asked, while a small cluster's answers are always new. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/status.h"
#include "web/core_reader.h"

namespace fairshare {

template <typename Value>
class SharedAnswers {
 public:
  using Shared = absl::StatusOr<std::shared_ptr<const Value>>;

  explicit SharedAnswers(CoreReader& reader) : reader_(reader) {}

  // Two threads never `read` for one question at once.
  Shared Get(const std::string& question, absl::FunctionRef<absl::StatusOr<Value>(Reading&)> read) {
    const std::shared_ptr<Entry> entry = EntryFor(question);
    const std::lock_guard lock(entry->mutex);
    if (entry->IsFresh()) return entry->value;
    Reading reading(reader_);
    ASSIGN_OR_RETURN(Value value, read(reading));
    auto shared = std::make_shared<const Value>(std::move(value));
    entry->value = reading.cost() < kWorthKeeping ? nullptr : shared;
    entry->age = {};
    entry->life = std::min(100 * reading.cost(), kLongestLife);
    return shared;
  }

 private:
  static constexpr absl::Duration kWorthKeeping = absl::Milliseconds(1);
  static constexpr absl::Duration kLongestLife = absl::Seconds(10);
  static constexpr size_t kMostQuestions = 64;

  struct Entry {
    bool IsFresh() const { return value != nullptr && age.elapsed() < life; }

    std::mutex mutex;
    std::shared_ptr<const Value> value;
    Stopwatch age;
    absl::Duration life;
  };

  std::shared_ptr<Entry> EntryFor(const std::string& question) {
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [&](const auto& other) {
      if (other.second.use_count() > 1) return false;
      const std::lock_guard unused(other.second->mutex);
      return !other.second->IsFresh() ||
             (entries_.size() > kMostQuestions && other.first != question);
    });
    std::shared_ptr<Entry>& entry = entries_[question];
    if (entry == nullptr) entry = std::make_shared<Entry>();
    return entry;
  }

  CoreReader& reader_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace fairshare
