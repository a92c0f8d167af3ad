// The latest events of this run of the daemon. Thread-safe, and a reader never holds up a writer:
// events lie in chunks that are only appended to, and it searches those without the lock.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/limits.h"
#include "fairshare/v1/event_service.pb.h"

namespace fairshare {

class EventFeed {
 public:
  explicit EventFeed(size_t kept = limits::kEvents);

  // Only once what they tell of is stored.
  void Publish(std::vector<v1::Event> events);
  // `listener` is called after each Publish, and must not block. An empty one ends that.
  void Listen(std::function<void()> listener);

  absl::Status Read(const v1::ListEventsRequest& request, bool for_admin,
                    v1::ListEventsResponse& response) const;

 private:
  static constexpr size_t kChunkSize = 256;
  using Chunk = std::array<v1::Event, kChunkSize>;

  // Events are numbered from 0, and a position is the number of the next to read.
  struct Window {
    const v1::Event& at(uint64_t number) const {
      return (*chunks[number / kChunkSize - first / kChunkSize])[number % kChunkSize];
    }

    std::vector<std::shared_ptr<Chunk>> chunks;
    uint64_t first = 0;
    uint64_t end = 0;
  };

  Window Current() const;
  std::string CursorAt(uint64_t position) const;
  absl::StatusOr<uint64_t> PositionOf(const std::string& cursor, const Window& window) const;

  const size_t kept_;
  const std::string run_;
  mutable std::mutex mutex_;
  Window window_;
  std::function<void()> listener_;
};

}  // namespace fairshare
