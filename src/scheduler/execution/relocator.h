// Takes work out of the tree and puts it back, with all that it holds and wants. A move, a change
// of limits and a change of shape are all this, so none can leave a charge behind.
#pragma once

#include <vector>

#include "scheduler/holds/holds.h"

namespace fairshare {

class Relocator {
 public:
  Relocator(Tables& tables, Ledger& ledger, Placer& placer, Holds& holds)
      : tables_(tables), ledger_(ledger), placer_(placer), holds_(holds) {}

  // For an app that is in no queue yet.
  void Enter(App& app, Queue& leaf);
  void Move(App& app, Queue& leaf);
  // The new shape must have the same amounts, and another pool only if nothing is held for it.
  void Reshape(Request& request, Shape& shape);

  // Only the tree may change between these two. An app's holds come along.
  void TakeOut(App& app);
  void PutAllBack(absl::FunctionRef<Queue&(const App&)> leaf_for);

 private:
  struct Taken {
    App* app;
    std::vector<std::pair<Shape*, Ledger::Charge>> requests;
    std::vector<Allocation*> allocations;
  };

  Tables& tables_;
  Ledger& ledger_;
  Placer& placer_;
  Holds& holds_;
  std::vector<Taken> taken_;
};

}  // namespace fairshare
