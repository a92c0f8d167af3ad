// Gathers the figures of a report's summary as a run goes by.
#pragma once

#include "absl/time/time.h"
#include "fairshare/v1/report.pb.h"
#include "resources/kind_table.h"

namespace fairshare {

class Tally {
 public:
  // Usage and capacity are integrated over time, so call this before changing them.
  void AdvanceTo(absl::Duration now);
  void AddUsage(const Quantities& amounts, int64_t times) {
    usage_.AddTimes(amounts, amounts.Kinds(), times);
  }
  void AddCapacity(const Quantities& amounts, int64_t times) {
    capacity_.AddTimes(amounts, amounts.Kinds(), times);
  }
  void AddPreempted(const Quantities& amounts, absl::Duration ran);
  absl::Duration now() const { return now_; }
  void CountGrant() { ++granted_; }
  int64_t granted() const { return granted_; }

  // The waits come from the apps that the report already lists.
  void Summarize(const KindTable& kinds, v1::Report& report) const;

 private:
  absl::Duration now_;
  int64_t granted_ = 0;
  Quantities usage_;
  Quantities capacity_;
  RealQuantities usage_seconds_{};
  RealQuantities preempted_hours_{};
  RealQuantities capacity_seconds_{};
};

}  // namespace fairshare
