// Sums up how some apps fared: all of a run's, or those of one queue or user.
#pragma once

#include "fairshare/v1/report.pb.h"

namespace fairshare {

class AppFigures {
 public:
  // An app that has not ended runs until `end`, in seconds.
  void Add(const v1::App& app, double end);
  void Fill(v1::Summary& summary) const;
  void Fill(v1::Experience& experience) const;

 private:
  template <typename Message>
  void FillWaits(Message& message) const;
  double Mean(double sum) const { return started_ == 0 ? 0 : sum / static_cast<double>(started_); }

  int64_t apps_ = 0;
  int64_t rejected_ = 0;
  int64_t started_ = 0;
  int64_t unfinished_ = 0;
  int64_t failed_ = 0;
  int64_t preempted_ = 0;
  double waits_ = 0;
  double longest_wait_ = 0;
  double turnarounds_ = 0;
  double slowdowns_ = 0;
};

// Fills `waits` from the report's apps.
void SpreadWaits(v1::Report& report);

}  // namespace fairshare
