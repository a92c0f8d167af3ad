// The members of a step, and how they hear from each other. Thread-safe.
#pragma once

#include <string>
#include <vector>

#include "fairshare/v1/tunnel_service.pb.h"

namespace fairshare {

class World {
 public:
  explicit World(v1::Step step);

  const v1::Step& step() const { return step_; }
  int size() const { return first_ranks_.back(); }
  int FirstRankOf(int member) const { return first_ranks_[member]; }
  int first_rank() const { return FirstRankOf(step_.member()); }
  // The same for all members, and for no other world.
  std::string name() const;

  // Waits for every member's part of that round, through restarts of the daemon. If it cannot, it
  // ends the step.
  std::vector<std::string> Gather(const std::string& round, const std::string& part) const;
  // For an abort.
  [[noreturn]] static void End(int status, const std::string& why);

 private:
  v1::Step step_;
  std::vector<int> first_ranks_ = {0};
};

}  // namespace fairshare
