// What apps can ask of the core. Each command checks everything first, so a refusal changes
// nothing.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/planning/planner.h"

namespace fairshare {

class AppCommands {
 public:
  AppCommands(Tables& tables, Ledger& ledger, ShareKeeper& shares, Placer& placer, Holds& holds,
              Relocator& relocator, Executor& executor, Planner& planner)
      : tables_(tables),
        ledger_(ledger),
        shares_(shares),
        placer_(placer),
        holds_(holds),
        relocator_(relocator),
        executor_(executor),
        planner_(planner) {}

  // A retry key that the user has used before gives the same app again.
  absl::StatusOr<const App*> Submit(AppSpec spec);
  // Restates requests, releases allocations and renews the lease.
  absl::StatusOr<const App*> Update(AppUpdate update);
  // Raises an open app's epoch, which shuts out whoever drove it before.
  absl::StatusOr<const App*> Attach(AppId id, const std::string& retry_key);
  absl::StatusOr<const App*> Close(AppId id, uint64_t epoch);
  absl::StatusOr<const App*> Cancel(AppId id);
  // `request` may be empty if the app has only one.
  absl::StatusOr<const App*> CancelIndexes(AppId id, const std::string& request,
                                           std::vector<int64_t> indexes);
  // Refused unless all that the app holds fits within every max and limit of its new path.
  absl::StatusOr<const App*> Move(AppId id, const std::string& queue, bool ignores_access_lists);

  // The spec must have been checked.
  Request& AddRequest(App& app, RequestSpec spec, absl::Time asked);
  // A request that prefers some nodes takes no others until its time from `asked` is up.
  void OnPreferenceTimer(AppId id, uint32_t ordinal);
  void StartLease(App& app);
  void OnLeaseTimer(AppId id);

 private:
  Shape& ShapeFor(const Request& request);
  bool Skip(Request& request, int64_t index);

  Tables& tables_;
  Ledger& ledger_;
  ShareKeeper& shares_;
  Placer& placer_;
  Holds& holds_;
  Relocator& relocator_;
  Executor& executor_;
  Planner& planner_;
};

}  // namespace fairshare
