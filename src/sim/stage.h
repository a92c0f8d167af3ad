// Where a scenario is played: on a core in virtual time, or against a daemon in real time.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "resources/kind_table.h"
#include "scheduler/model/specs.h"

namespace fairshare {

namespace v1 {
class Report;
}  // namespace v1

struct StagedGrant {
  AllocationId id{};
  AppId app{};
  size_t node = 0;  // Nodes are numbered in the order in which they joined.
  uint32_t request = 0;
  uint32_t attempt = 0;
  int64_t index = 0;
  absl::Duration time_limit = absl::InfiniteDuration();
  bool overran = false;  // It is ending at that limit, not by itself.
  Quantities amounts;    // In the scenario's lanes.
};

struct StagedNews {
  std::vector<StagedGrant> grants;
  std::vector<AllocationId> stopped;
  // When the scheduler may do more, with nothing else happening.
  absl::Duration wake = absl::InfiniteDuration();
};

// The app's id, or why it was rejected.
using Submission = absl::StatusOr<AppId>;

// A failure of any method ends the run.
class Stage {
 public:
  virtual ~Stage() = default;

  virtual absl::Status AdvanceTo(absl::Duration time) = 0;
  // Whether that takes no real time.
  virtual bool skips_time() const { return false; }
  virtual absl::Status Submit(const AppSpec& app, Submission& outcome) = 0;
  virtual absl::Status Cancel(AppId app) = 0;
  // `refusal` is why the scheduler would not, if so. The run goes on.
  virtual absl::Status Move(AppId app, const std::string& queue, absl::Status& refusal) = 0;
  virtual absl::Status Reload(const Config& config, absl::Status& refusal) = 0;
  virtual absl::Status SetHeld(AppId app, bool held, absl::Status& refusal) = 0;
  virtual absl::Status Book(const Booking& booking, absl::Status& refusal) = 0;
  // The scenario's time for one that the scheduler has given.
  virtual absl::Duration TimeOf(double seconds) const { return absl::Seconds(seconds); }
  virtual absl::Status Join(const std::vector<NodeSpec>& nodes) = 0;
  virtual absl::Status Lose(size_t node) = 0;
  // These allocations have run their time.
  virtual absl::Status Finish(const std::vector<StagedGrant>& grants) = 0;
  // Lets scheduling run until nothing more fits, and says what it has done since the last call.
  virtual absl::Status Settle(StagedNews& news) = 0;
  // The queues with fresh shares, the nodes and the apps, by id.
  virtual absl::Status Describe(v1::Report& report) = 0;
};

}  // namespace fairshare
