// The jobs of a workload log, whatever its format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "scheduler/model/specs.h"

namespace fairshare {

struct Job {
  int64_t line = 0;
  std::string name;
  absl::Duration submit;  // From any fixed time.
  absl::Duration run;
  std::optional<absl::Duration> limit;  // Absent if unknown; infinite if there was none.
  int64_t members = 0;
  // For each member.
  double cpus = 1;
  double memory_bytes = 0;
  double gpus = 0;
  std::string user;
  std::string account;
  std::string group;
  Labels labels;
  bool is_part = false;  // Of a job that was checkpointed, which may have a row for the whole too.
};

struct RowCount {
  int64_t rows = 0;
  int64_t first_line = 0;
};

// By a reason that reads well after a number of rows.
class RowCounts {
 public:
  void Add(const std::string& reason, int64_t line) {
    ++by_reason_.try_emplace(reason, RowCount{.first_line = line}).first->second.rows;
  }
  const std::map<std::string, RowCount>& by_reason() const { return by_reason_; }

 private:
  std::map<std::string, RowCount> by_reason_;
};

struct Trace {
  std::vector<Job> jobs;
  RowCounts left_out;
};

// Reads the Standard Workload Format or the output of `sacct` with any delimiter, plain or gzipped.
absl::StatusOr<Trace> ReadTrace(const std::string& path);

}  // namespace fairshare
