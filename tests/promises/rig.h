// Runs a core in simulated time, as its nodes would, and keeps its own books of what ran where.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "scheduler/scheduler.h"
#include "store/recorder.h"
#include "support/dice.h"

namespace fairshare {

struct Stay {
  AppId app{};
  std::string node;
  absl::Time start;
  absl::Time end;  // As planned, while it runs.
  bool preempted = false;
};

class Rig {
 public:
  Rig(Config config, std::vector<NodeSpec> nodes, uint64_t seed);

  // Each allocation runs for between half of `longest` and all of it.
  AppId Submit(const AppSpec& app, absl::Duration longest);
  void RunFor(absl::Duration duration);
  // From the stored records alone.
  void Restart();

  Scheduler& core() { return *core_; }
  const CoreView& view() const { return core_->view(); }
  absl::Time now() const { return view().now; }
  const std::map<AllocationId, Stay>& stays() const { return stays_; }
  // Infinite if it has yet to.
  absl::Time FirstStartOf(AppId app) const;
  std::string WhyItWaits(AppId app) const;

  // Called when an allocation starts or ends, and when all of an instant is done. Only the second
  // may submit.
  std::function<void(const Stay&, bool starts)> on_change = [](const Stay&, bool) {};
  std::function<void()> on_rest = [] {};

 private:
  void Settle();
  void Note(const AllocationFacts& facts);

  Config config_;
  std::vector<NodeSpec> nodes_;
  Dice dice_;
  std::unique_ptr<Scheduler> core_;
  Recorder recorder_;
  std::string records_;
  std::map<AppId, absl::Duration> longest_;
  std::map<AppId, absl::Time> first_starts_;
  std::map<AllocationId, Stay> stays_;
  std::set<std::pair<absl::Time, AllocationId>> endings_;
};

}  // namespace fairshare
