// Starts the requests for which room has been kept, before the search offers it to anybody else.
#pragma once

#include "scheduler/execution/executor.h"

namespace fairshare {

class HeldStarts {
 public:
  HeldStarts(const Tables& tables, const Ledger& ledger, Placer& placer, Holds& holds,
             Executor& executor)
      : tables_(tables), ledger_(ledger), placer_(placer), holds_(holds), executor_(executor) {}

  void StartAll();

 private:
  bool Start(uint64_t id);
  std::vector<Site> RoomFor(const Hold& hold);
  std::vector<Site> RoomForGang(const Hold& hold);

  const Tables& tables_;
  const Ledger& ledger_;
  Placer& placer_;
  Holds& holds_;
  Executor& executor_;
};

}  // namespace fairshare
