// Answers the daemon's queries for output, at once or when there is something to say. The files are
// read on another thread, so that a file system that hangs cannot silence the node.
#pragma once

#include <future>
#include <optional>
#include <vector>

#include "agent/runner.h"

namespace fairshare {

class LogDesk {
 public:
  LogDesk(const Workplace& workplace, const Runner& runner)
      : workplace_(workplace), runner_(runner) {}

  void Take(const v1::LogQuery& query, absl::Time now);
  bool is_waiting() const { return !waiting_.empty() || reading_.valid(); }

  // Adds the answers that are ready, up to a few megabytes.
  void Answer(absl::Time now, v1::HeartbeatRequest& heartbeat);

 private:
  struct Waiting {
    v1::LogQuery query;
    absl::Time until;
    bool ran = false;  // Just before it was read.
    bool was_read = false;
    std::optional<v1::Logs> logs;
  };

  void StartReading();

  const Workplace& workplace_;
  const Runner& runner_;
  std::vector<Waiting> waiting_;
  std::future<std::vector<Waiting>> reading_;
};

}  // namespace fairshare
