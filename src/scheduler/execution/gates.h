// Keeps apps from starting: until other apps have ended, until a time, or while they are on hold.
// What is kept back is not pending, so it is no demand.
#pragma once

#include "scheduler/execution/executor.h"

namespace fairshare {

class Gates {
 public:
  Gates(Tables& tables, Executor& executor) : tables_(tables), executor_(executor) {}

  // `spec` must have its requests in their checked form.
  absl::Status Check(const AppSpec& spec) const;
  // For a new app that has its requests, and nothing pending yet.
  void Enter(App& app);
  // The same after a restart. What has been decided by then has been met, or the app would have
  // ended.
  void Restore(App& app);
  // After a change to its hold or its time to begin, and when that time has come.
  void Review(App& app);
  // Passes on all that has happened to the apps that wait for it. Returns whether there was
  // anything.
  bool Settle();

 private:
  void WaitFor(App& app, uint32_t position) const;
  bool IsBlocked(const App& app);
  void Tell(const Milestone& milestone, int64_t awaited);
  void Decide(App& app, uint32_t position, const Milestone& milestone);
  void DecideIndex(App& app, uint32_t position, const Milestone& milestone, int64_t index);

  Tables& tables_;
  Executor& executor_;
};

// "app 3 (prepare) to succeed".
std::string AwaitedText(const AppTable& apps, const Dependency& dependency);

}  // namespace fairshare
