// Follows a simulated core through a run, for the usage and share of each queue and user over time.
// It only reads, so a run gives the same result with it as without.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "fairshare/v1/report.pb.h"
#include "scheduler/inspect/core_view.h"
#include "sim/curve.h"

namespace fairshare {

class Observer {
 public:
  // Call when each instant has settled.
  void Observe(const CoreView& view, absl::Duration now);
  // Call once, after the last.
  void ObserveEnd(const CoreView& view);
  // Adds `by_queue`, `by_user`, `waits` and `timeline` to a report that is otherwise complete.
  // The first two cover at least `least_seconds`, over which the run's final state lasts.
  void Finish(const KindTable& kinds, v1::Report& report, double least_seconds = 0);

 private:
  struct Subject {
    std::string name;
    Curve usage;
    Curve share;
    Curve demand;
    v1::Queue hours;  // Only those fields.
  };
  // Queues and accounts come and go, so their ids lead to a subject that lasts.
  struct Subjects {
    Subject& Of(uint64_t id, const std::string& name, size_t most_plotted);

    std::deque<Subject> in_order;
    absl::flat_hash_map<std::string, Subject*> by_name;
    absl::flat_hash_map<uint64_t, Subject*> by_id;
  };
  // What has held since the last instant.
  struct Standing {
    Curve* curve;
    Quantities amounts;
  };

  void AdvanceTo(double seconds);
  void Plot(const KindTable& kinds, v1::Timeline& timeline) const;

  double now_ = 0;
  Steps steps_;
  KindSet kinds_;
  Curve capacity_{true};
  Subjects queues_;
  Subjects users_;
  std::vector<Standing> standing_;
};

// A run that has been played, and whose figures may have to wait for the length of another.
struct ObservedRun {
  v1::Report Finish(double least_seconds = 0) && {
    observer->Finish(kinds, report, least_seconds);
    return std::move(report);
  }

  std::unique_ptr<Observer> observer = std::make_unique<Observer>();
  KindTable kinds;
  v1::Report report;
};

}  // namespace fairshare
