// The real core, loop, commit queue, journal and SQLite on a fake disk, with no threads: the test
// decides when each of them runs.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/status.h"
#include "server/loop.h"
#include "store/fake_disk.h"
#include "store/sqlite_store.h"

namespace fairshare {

// A call: `apply` runs in a step, `answer` after scheduling, and what that returns once it is sent.
class ScriptedTask final : public Task {
 public:
  using Reply = std::function<void()>;

  ScriptedTask(std::function<void(Scheduler&)> apply, std::function<Reply(Scheduler&)> answer)
      : apply_(std::move(apply)), answer_(std::move(answer)) {}

  void Apply(Scheduler& scheduler) override { apply_(scheduler); }
  void Answer(Scheduler& scheduler) override { reply_ = answer_(scheduler); }
  void Send() override { reply_(); }
  void Fail(const absl::Status& /*status*/) override {}

 private:
  std::function<void(Scheduler&)> apply_;
  std::function<Reply(Scheduler&)> answer_;
  Reply reply_;
};

struct SimulatedDaemon {
  SimulatedDaemon(std::unique_ptr<Store> opened, const Config& config,
                  const SchedulerOptions& options)
      : store(std::move(opened)), scheduler(config, options) {}

  static absl::StatusOr<std::unique_ptr<SimulatedDaemon>> Start(const Config& config,
                                                                const SchedulerOptions& options,
                                                                absl::Time now) {
    ASSIGN_OR_RETURN(std::unique_ptr<Store> store, OpenSqliteStore("db", FakeDisk::kName));
    auto daemon = std::make_unique<SimulatedDaemon>(std::move(store), config, options);
    ASSIGN_OR_RETURN(Stored stored, LoadStored(daemon->journal));
    RETURN_IF_ERROR(Recover(std::move(stored), now, daemon->scheduler, daemon->tokens));
    RETURN_IF_ERROR(daemon->store->StartWriting());
    return daemon;
  }

  // One step with one command, committed.
  void Do(const std::function<void(Scheduler&)>& command) {
    loop.Step(scheduler.view().now + absl::Milliseconds(1),
              {std::make_shared<ScriptedTask>(command, [](Scheduler&) { return [] {}; })});
    if (const absl::Status status = commits.CommitWaiting(); !status.ok())
      throw absl::BadStatusOrAccess(status);
  }

  std::unique_ptr<Store> store;
  Journal journal{*store};
  Scheduler scheduler;
  TokenTable tokens;
  CommitQueue commits{journal};
  Loop loop{scheduler, tokens, commits, {}};
};

}  // namespace fairshare
