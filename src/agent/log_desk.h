// Answers the daemon's queries for output, at once or when there is something to say.
#pragma once

#include <vector>

#include "agent/runner.h"
#include "base/limits.h"

namespace fairshare {

class LogDesk {
 public:
  LogDesk(const Workplace& workplace, const Runner& runner)
      : workplace_(workplace), runner_(runner) {}

  void Take(const v1::LogQuery& query, absl::Time now) {
    waiting_.push_back({query, query.wait() ? now + absl::Seconds(10) : now});
  }
  bool is_waiting() const { return !waiting_.empty(); }

  // Adds the answers that are ready, up to a few megabytes.
  void Answer(absl::Time now, v1::HeartbeatRequest& heartbeat) {
    size_t bytes = 0;
    std::erase_if(waiting_, [&](const Waiting& waiting) {
      if (bytes > 2 * limits::kPageBytes) return false;
      std::optional<v1::Logs> logs = workplace_.ReadLogs(waiting.query);
      const bool runs = runner_.IsRunning(waiting.query.allocation_id());
      const size_t size =
          logs ? logs->standard_output().data().size() + logs->standard_error().data().size() : 0;
      if (runs && size == 0 && now < waiting.until) return false;
      bytes += size;
      v1::LogAnswer& answer = *heartbeat.add_log_answers();
      answer.set_id(waiting.query.id());
      if (!logs) return true;
      logs->set_done(!runs && !logs->more());
      *answer.mutable_logs() = *std::move(logs);
      return true;
    });
  }

 private:
  struct Waiting {
    v1::LogQuery query;
    absl::Time until;
  };

  const Workplace& workplace_;
  const Runner& runner_;
  std::vector<Waiting> waiting_;
};

}  // namespace fairshare
