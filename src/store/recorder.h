// Turns the core's changes into records. Call on the thread that owns the core.
#pragma once

#include <string>

#include "fairshare/store/v1/records.pb.h"
#include "scheduler/state.h"

namespace fairshare {

class Recorder {
 public:
  // Appends to `records`, and nothing if no fact has changed. Call once before each ClearChanges.
  void Record(const State& state, std::string& records);

 private:
  void HoldDeletes(const Forgotten& forgotten);
  void RecordAllocation(const AllocationFacts& facts, std::string& records);
  void RecordUsage(const Allocation& allocation, std::string& records);
  void RecordProgress(const Request& request, std::string& records);
  void RecordCounters(const State& state, std::string& records);

  // Forgetting is not worth a commit of its own, so its deletes wait for the next.
  std::string deletes_;
  int recorded_kinds_ = 0;
  // Reused, as these are written for every grant.
  store::v1::Allocation allocation_;
  store::v1::Progress progress_;
  v1::UsageRecord usage_;
};

}  // namespace fairshare
