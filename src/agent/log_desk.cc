#include "agent/log_desk.h"

#include <thread>

#include "agent/log_reader.h"
#include "base/limits.h"

namespace fairshare {
namespace {

constexpr std::chrono::milliseconds kPatienceForFiles(20);

size_t BytesIn(const std::optional<v1::Logs>& logs) {
  return logs ? logs->standard_output().data().size() + logs->standard_error().data().size() : 0;
}

}  // namespace

void LogDesk::Take(const v1::LogQuery& query, absl::Time now) {
  // The daemon has long given up on any beyond these.
  if (waiting_.size() >= 2 * limits::kLogQueriesPerNode) waiting_.erase(waiting_.begin());
  waiting_.push_back({query, query.wait() ? now + absl::Seconds(10) : now});
}

void LogDesk::StartReading() {
  for (Waiting& waiting : waiting_) waiting.ran = runner_.IsRunning(waiting.query.allocation_id());
  std::packaged_task read(
      [batch = std::exchange(waiting_, {}), path = workplace_.path()]() mutable {
        size_t bytes = 0;
        for (Waiting& waiting : batch) {
          waiting.was_read = bytes <= 2 * limits::kPageBytes;
          waiting.logs.reset();
          for (const std::string& directory :
               Workplace::DirectoriesOf(path, waiting.query.allocation_id())) {
            if (waiting.was_read && !waiting.logs)
              waiting.logs = ReadLogs(directory, waiting.query);
          }
          bytes += BytesIn(waiting.logs);
        }
        return std::move(batch);
      });
  reading_ = read.get_future();
  std::thread(std::move(read)).detach();
  reading_.wait_for(kPatienceForFiles);
}

void LogDesk::Answer(absl::Time now, v1::HeartbeatRequest& heartbeat) {
  if (!reading_.valid() && !waiting_.empty()) StartReading();
  if (!reading_.valid() || reading_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return;
  for (Waiting& waiting : reading_.get()) {
    if (!waiting.was_read || (waiting.ran && BytesIn(waiting.logs) == 0 && now < waiting.until)) {
      waiting_.push_back(std::move(waiting));
      continue;
    }
    v1::LogAnswer& answer = *heartbeat.add_log_answers();
    answer.set_id(waiting.query.id());
    if (!waiting.logs) continue;
    waiting.logs->set_done(!waiting.ran && !waiting.logs->more());
    *answer.mutable_logs() = *std::move(waiting.logs);
  }
}

}  // namespace fairshare
