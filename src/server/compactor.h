// Compacts a journal on a thread of its own, so that scheduling never waits for it.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "store/journal.h"

namespace fairshare {

class Compactor {
 public:
  // After a failure it stops, and calls `on_failure` on its thread.
  Compactor(Journal& journal, absl::Duration keep_usage, uint64_t keep_usage_bytes,
            std::function<void(const absl::Status&)> on_failure)
      : journal_(journal),
        keep_usage_(keep_usage),
        keep_usage_bytes_(keep_usage_bytes),
        on_failure_(std::move(on_failure)),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  // Call after each commit.
  void Review();

 private:
  void Run(const std::stop_token& stop);

  Journal& journal_;
  absl::Duration keep_usage_;
  uint64_t keep_usage_bytes_;
  std::function<void(const absl::Status&)> on_failure_;
  std::mutex mutex_;
  std::condition_variable_any wanted_;
  std::jthread thread_;
};

}  // namespace fairshare
