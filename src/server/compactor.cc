#include "server/compactor.h"

#include <spdlog/spdlog.h>

namespace fairshare {
namespace {

// Even a quiet journal is compacted now and then, so that erased environments leave the disk.
constexpr std::chrono::minutes kLongestInterval(10);

}  // namespace

void Compactor::Review() {
  if (!journal_.WantsCompaction()) return;
  const std::lock_guard lock(mutex_);
  wanted_.notify_one();
}

void Compactor::Run(const std::stop_token& stop) {
  while (true) {
    {
      std::unique_lock lock(mutex_);
      wanted_.wait_for(lock, stop, kLongestInterval, [&] { return journal_.WantsCompaction(); });
    }
    if (stop.stop_requested()) return;
    if (!journal_.has_batches()) continue;
    if (const absl::Status status =
            journal_.Compact(absl::Now(), {absl::Now() - keep_usage_, keep_usage_bytes_});
        !status.ok()) {
      on_failure_(status);
      return;
    }
    spdlog::debug("compacted the store");
  }
}

}  // namespace fairshare
