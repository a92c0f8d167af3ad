// Takes apps out of the tree and puts them back, with all that they hold and want. Moving an app
// and changing which limits apply to it are both this, so neither can leave a charge behind.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/state.h"

namespace fairshare {

// For an app that is in no queue yet.
void EnterQueue(State& state, App& app, Queue& leaf);

// Nothing else may happen between taking an app out and putting it back. Its claims come along.
class Relocation {
 public:
  explicit Relocation(State& state) : state_(state) {}

  void TakeOut(App& app);
  void PutAllBack(absl::FunctionRef<Queue&(const App&)> leaf_for);

 private:
  struct Standing {
    Shape* shape;
    int64_t running;
    int64_t leaving;
    absl::Time waiting_since;
  };
  struct Taken {
    App* app;
    std::vector<Standing> requests;
    std::vector<Allocation*> allocations;
  };

  State& state_;
  std::vector<Taken> taken_;
};

void Relocate(State& state, App& app, Queue& leaf);

// Refused unless all that the app holds fits within every max and limit of its new path.
absl::StatusOr<const App*> MoveApp(State& state, AppId id, const std::string& queue,
                                   bool ignores_access_lists);

}  // namespace fairshare
