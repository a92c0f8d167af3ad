// Carries out what planning has decided. It decides nothing itself.
#pragma once

#include "scheduler/planning/decision.h"

namespace fairshare {

class Actions {
 public:
  Actions(Tables& tables, Placer& placer, Holds& holds, Executor& executor)
      : tables_(tables), placer_(placer), holds_(holds), executor_(executor) {}

  // For a request that has no hold for this. Returns the one that it has made, or null.
  Hold* Apply(Request& request, Decision decision);
  // Returns false if the hold has gone.
  bool Apply(Hold& hold, Decision decision);
  // Those whose grace is over.
  void StopVictims(uint64_t hold);

 private:
  void Adopt(Hold& hold, Decision decision);
  Hold& Preempt(Request& request, Preemption plan);
  void SpareOthers(Hold& hold, const Preemption& plan);

  Tables& tables_;
  Placer& placer_;
  Holds& holds_;
  Executor& executor_;
};

}  // namespace fairshare
