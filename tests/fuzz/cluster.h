// A core with its records, driven as the daemon's loop drives it, and audited after every step.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "scheduler/scheduler.h"
#include "store/recorder.h"
#include "store/records.h"

namespace fairshare::fuzz {

// One of a few queue files that between them use every key.
const Config& QueueFileNumber(uint64_t number);

class Cluster {
 public:
  Cluster();

  Scheduler& core() { return *core_; }
  const CoreView& view() const { return core_->view(); }

  // Keeps the latest value of each key, as the journal does.
  absl::Status Store(absl::string_view records);
  // Replaces the core by one that is restored from what is stored, unless that is refused.
  absl::Status Load();
  // As Load, and users must see what they saw before.
  absl::Status Restart();

  absl::Status Reload(uint64_t queue_file);
  // Schedules, sends orders and stores the changes.
  absl::Status Step();
  // The nth node does as it was told: it registers if it must, and ends what it should stop.
  absl::Status Obey(uint64_t nth);
  // The nth of the running allocations exits.
  absl::Status Finish(uint64_t nth, int32_t exit_code);

 private:
  absl::Status Record();

  const Config* config_ = &QueueFileNumber(0);
  std::unique_ptr<Scheduler> core_;
  Recorder recorder_;
  std::map<std::tuple<RecordKind, uint64_t, uint32_t, uint64_t>, std::string> stored_;
  int restarts_ = 0;
};

}  // namespace fairshare::fuzz
