// The cluster's events: the latest from memory, and older ones from history. Thread-safe, and a
// reader never holds up a writer: events lie in chunks that are only appended to, and it searches
// those without the lock.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/limits.h"
#include "server/archive.h"
#include "store/history/lookups.h"

namespace fairshare {

// An event's id is its time in microseconds, or the next that is free. Its cursor is that id.
using NumberedEvent = std::pair<uint64_t, v1::Event>;

class EventFeed {
 public:
  explicit EventFeed(Archive* archive = nullptr, size_t kept = limits::kEvents)
      : archive_(archive), kept_(kept) {}

  // Only once they are stored, and with rising ids.
  void Publish(std::vector<NumberedEvent> events);
  // Forgets those in memory, as another daemon may have added more since.
  void Restart();
  // `listener` is called after each Publish, and must not block. An empty one ends that.
  void Listen(std::function<void()> listener);

  absl::Status Read(const v1::ListEventsRequest& request, bool for_admin,
                    v1::ListEventsResponse& response) const;

 private:
  static constexpr size_t kChunkSize = 256;
  using Chunk = std::array<NumberedEvent, kChunkSize>;

  // Those in memory are numbered from 0.
  struct Window {
    const NumberedEvent& at(uint64_t number) const {
      return (*chunks[number / kChunkSize - first / kChunkSize])[number % kChunkSize];
    }

    std::vector<std::shared_ptr<Chunk>> chunks;
    uint64_t first = 0;
    uint64_t end = 0;
  };

  Window Current() const;
  // Those after that id, from both places.
  absl::Status Visit(const Window& window, uint64_t after, bool newest_first,
                     const v1::EventFilter& filter, EventVisitor visit) const;

  Archive* const archive_;
  const size_t kept_;
  mutable std::mutex mutex_;
  Window window_;
  std::function<void()> listener_;
};

}  // namespace fairshare
