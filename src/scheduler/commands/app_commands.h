// What apps can ask of the core. Each command checks everything first, so a refusal changes
// nothing.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/execution/gates.h"
#include "scheduler/execution/steering.h"
#include "scheduler/planning/planner.h"

namespace fairshare {

class AppCommands {
 public:
  AppCommands(Tables& tables, Ledger& ledger, ShareKeeper& shares, Placer& placer, Holds& holds,
              Relocator& relocator, Executor& executor, Steering& steering, Gates& gates,
              Planner& planner)
      : tables_(tables),
        ledger_(ledger),
        shares_(shares),
        placer_(placer),
        holds_(holds),
        relocator_(relocator),
        executor_(executor),
        steering_(steering),
        gates_(gates),
        planner_(planner) {}

  // A retry key that the user has used before gives the same app again.
  absl::StatusOr<const App*> Submit(AppSpec spec);
  // Restates requests, releases allocations and renews the lease.
  absl::StatusOr<const App*> Update(AppUpdate update);
  // Raises an open app's epoch, which shuts out whoever drove it before.
  absl::StatusOr<const App*> Attach(AppId id, const std::string& retry_key);
  absl::StatusOr<const App*> Close(AppId id, uint64_t epoch);
  absl::StatusOr<const App*> Cancel(AppId id, const std::string& by);
  // With no indexes, all that run.
  absl::StatusOr<const App*> Requeue(AppId id, std::vector<int64_t> indexes);
  // `request` may be empty if the app has only one.
  absl::StatusOr<const App*> CancelIndexes(AppId id, const std::string& request,
                                           std::vector<int64_t> indexes, const std::string& by);
  // Refused unless all that the app holds fits within every max and limit of its new path.
  absl::StatusOr<const App*> Move(AppId id, const std::string& queue, bool ignores_access_lists);

  // For all the user's live apps, whose limits then follow.
  void SetGroups(const std::string& user, const std::vector<std::string>& groups);
  // Cancels what waits of them, or with `stop_running` all. Returns how many there were.
  int64_t ShutOut(const std::string& user, bool stop_running);

  // The spec must have been checked.
  Request& AddRequest(App& app, RequestSpec spec, absl::Time asked, uint64_t environment_id = 0);
  // A request that prefers some nodes takes no others until its time from `asked` is up.
  void OnPreferenceTimer(AppId id, uint32_t ordinal);
  void StartLease(App& app);
  void OnLeaseTimer(AppId id);

 private:
  bool Skip(Request& request, int64_t index);
  void CancelIn(Request& array, const std::vector<int64_t>& indexes);
  absl::Status CheckUpdate(const App& app, AppUpdate& update,
                           std::optional<RequestSpec>& resized) const;
  void Restate(App& app, RequestSpec spec);
  void Open(Request& request, const std::string& running_on);
  void SetStanding(App& app, const AppUpdate& update);
  // What has not started of the app's last request, with other resources.
  absl::StatusOr<RequestSpec> Resized(const App& app, const AppUpdate& update) const;
  void Resize(App& app, RequestSpec resized);

  Tables& tables_;
  Ledger& ledger_;
  ShareKeeper& shares_;
  Placer& placer_;
  Holds& holds_;
  Relocator& relocator_;
  Executor& executor_;
  Steering& steering_;
  Gates& gates_;
  Planner& planner_;
};

}  // namespace fairshare
