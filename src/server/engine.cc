#include "server/engine.h"

#include <spdlog/spdlog.h>

#include "absl/time/clock.h"
#include "api/standby.h"
#include "base/fingerprint.h"
#include "base/steady_clock.h"
#include "base/text.h"
#include "config/client_profile.h"
#include "server/admin_token.h"
#include "server/compactor.h"
#include "server/loop.h"
#include "server/monitor.h"
#include "store/access_copy.h"
#include "store/backup.h"
#include "store/etcd/election.h"

namespace fairshare {
namespace {

constexpr absl::Duration kBetweenLoads = absl::Seconds(5);
constexpr absl::Duration kBetweenCampaigns = absl::Milliseconds(100);
// Waking the loop costs more than a heartbeat does, so calls that come thick and fast share a step.
constexpr absl::Duration kLeastBetweenSteps = absl::Microseconds(200);

absl::Status DaemonIsStopping() { return absl::UnavailableError("the daemon is stopping"); }

// The signing key is made with the store, and goes with it into every backup.
uint64_t MarkOfCluster(const TokenTable& tokens) {
  return Fingerprint(tokens.app_tokens().Derive({})) | 1;
}

// Somebody has copied a backup into the data directory.
absl::Status RestoreInPlace(const Stored& stored, const DataDirectory& directory, Tenure& tenure) {
  RestoreOptions options{.witnesses = LocalDataDirectories()};
  options.witnesses.insert(options.witnesses.begin(), directory.PathOf("."));
  std::string records;
  if (AmendBackup(stored, options, records).empty())
    spdlog::warn(
        "the store is a backup, and nothing here says which tokens were revoked since, so all are");
  RETURN_IF_ERROR(tenure.StartWriting());
  return tenure.journal().Append(records);
}

void LogLoaded(const CoreView& view) {
  spdlog::info("loaded {}, {} and {}",
               Counted(static_cast<int64_t>(view.nodes.in_cluster()), "node"),
               Counted(static_cast<int64_t>(view.apps.live()), "live app"),
               Counted(view.tree.root().totals.running(), "running allocation"));
  for (const auto& queue : view.tree.queues()) {
    if (queue->origin == QueueOrigin::kDraining)
      spdlog::warn("{} has apps but is not a leaf in the queue file, so it drains", queue->path);
  }
}

}  // namespace

struct Engine::Loaded {
  Loaded(std::unique_ptr<Tenure> won, const Config& config, const SchedulerOptions& options)
      : tenure(std::move(won)), scheduler(config, options) {}

  void Fail(const absl::Status& status, Entrance entrance) {
    const std::lock_guard lock(mutex);
    // A backup can keep this, and its compactor, alive into the next tenure.
    if (retired) return;
    failure.Update(status);
    entrance.inbox.Close(Refusal(failure));
    // At once, or a token from the next leader would be refused for good.
    if (tenure->term() > 0) entrance.gate.StandAside(Refusal(failure));
  }

  // Callers wait longer for a standby, as another daemon is about to lead.
  absl::Status Refusal(const absl::Status& cause) const {
    return tenure->term() > 0 ? CannotLead() : StoreIsDown(cause);
  }

  std::unique_ptr<Tenure> tenure;
  Scheduler scheduler;
  std::mutex mutex;
  absl::Status failure;
  bool retired = false;
  std::optional<Compactor> compactor;
};

Engine::Engine(DaemonOptions options, const DataDirectory& directory, Entrance entrance)
    : options_(std::move(options)), directory_(directory), entrance_(entrance) {
  if (!options_.etcd) return;
  entrance_.inbox.Close(StandingBy(""));
  entrance_.gate.StandAside(StandingBy(""));
}

Engine::~Engine() { Stop(); }

// The wall clock is read only on loading, so that setting it cannot expire a node or a lease.
absl::Time Engine::Now() const { return SteadyNow() + clock_offset_; }

std::shared_ptr<Engine::Loaded> Engine::Exchange(std::shared_ptr<Loaded> next) {
  const std::lock_guard lock(loaded_mutex_);
  return std::exchange(loaded_, std::move(next));
}

absl::Status Engine::Load(const std::string& address) {
  if (!options_.etcd) {
    succession_ = LocalSuccession(directory_);
    return TakeOver();
  }
  const auto take_tokens = [this](Stored stored) {
    entrance_.tokens.Reset(stored.tokens, std::move(stored.signing_key), stored.people);
    RETURN_IF_ERROR(directory_.CheckSameCluster(MarkOfCluster(entrance_.tokens)));
    directory_.NoteCluster(MarkOfCluster(entrance_.tokens));
    entrance_.tokens.KeepCopyAt(directory_.PathOf(kAccessCopyFile));
    return absl::OkStatus();
  };
  succession_ = EtcdSuccession(*options_.etcd, directory_, address, take_tokens);
  absl::Status status = TakeOver();
  if (!absl::IsUnavailable(status)) return status;
  Refuse(status);
  return absl::OkStatus();
}

absl::Status Engine::TakeOver() {
  ASSIGN_OR_RETURN(std::unique_ptr<Tenure> won, succession_->Try());
  Tenure& tenure = *won;
  absl::StatusOr<Stored> stored = tenure.Load();
  RETURN_IF_ERROR(Within(tenure.name(), stored.status()));
  RETURN_IF_ERROR(Within(tenure.name(), directory_.CheckNothingIsLost(tenure.journal().last())));
  if (stored->is_backup) {
    RETURN_IF_ERROR(RestoreInPlace(*stored, directory_, tenure));
    won.reset();
    return TakeOver();
  }
  ASSIGN_OR_RETURN(const Config config, queue_file_.Adopt(*stored));
  const std::optional<store::v1::QueueFile> stored_file = std::move(stored->queue_file);
  const auto loaded = std::make_shared<Loaded>(std::move(won), config,
                                               SchedulerOptions{.timeouts = options_.timeouts});
  RETURN_IF_ERROR(Within(tenure.name(), Recover(*std::move(stored), absl::Now(), loaded->scheduler,
                                                entrance_.tokens)));
  const uint64_t mark = MarkOfCluster(entrance_.tokens);
  if (options_.etcd) RETURN_IF_ERROR(Within(tenure.name(), directory_.CheckSameCluster(mark)));
  if (options_.etcd && tenure.journal().last() == 0)
    spdlog::warn("starting a new cluster under {}", tenure.name());
  RETURN_IF_ERROR(tenure.StartWriting());
  std::string records;
  queue_file_.NoteLoaded(stored_file, loaded->scheduler.view(), records);
  if (!records.empty()) RETURN_IF_ERROR(tenure.journal().Append(records));
  entrance_.tokens.KeepCopyAt(directory_.PathOf(kAccessCopyFile));
  RETURN_IF_ERROR(EnsureAdminToken(directory_, /*shares_store=*/options_.etcd.has_value(),
                                   entrance_.tokens, tenure.journal()));
  directory_.NoteCommit(tenure.journal().last());
  if (options_.etcd) directory_.NoteCluster(mark);

  clock_offset_ = std::max(absl::Now(), loaded->scheduler.view().now) - SteadyNow();
  loaded->scheduler.ResumeAt(Now());
  LogLoaded(loaded->scheduler.view());
  Exchange(loaded);
  return absl::OkStatus();
}

void Engine::Refuse(const absl::Status& cause) {
  const bool is_news = std::exchange(refusal_, cause) != cause;
  if (!options_.etcd) {
    spdlog::error("the store has failed, so calls are refused; running work goes on: {}",
                  Printable(cause.message()));
    return;
  }
  // Each member of etcd fails in words of its own, and one line is enough for an outage.
  const absl::Status told = IsStandby(cause) ? cause : CannotLead();
  entrance_.inbox.Close(told);
  entrance_.gate.StandAside(told);
  // The log comes last, so that whoever acts on it finds it true.
  if (std::exchange(told_, told) != told || (is_news && !absl::IsUnavailable(cause))) {
    spdlog::log(IsStandby(cause) ? spdlog::level::info : spdlog::level::err, "{}{}",
                IsStandby(cause) ? "" : "the daemon cannot lead; running work goes on: ",
                Printable(cause.message()));
  }
}

// Returns false if the daemon is stopping.
bool Engine::AwaitTakeover() {
  while (true) {
    const bool soon = options_.etcd && absl::IsUnavailable(refusal_);
    if (stopping_.WaitForNotificationWithTimeout(soon ? kBetweenCampaigns : kBetweenLoads))
      return false;
    const absl::Status status = TakeOver();
    if (status.ok()) return true;
    Refuse(status);
  }
}

void Engine::Open() {
  told_ = absl::OkStatus();
  entrance_.inbox.Reopen();
  entrance_.gate.StandAside(absl::OkStatus());
  // Stop may have closed it just before.
  if (stopping_.HasBeenNotified()) entrance_.inbox.Close(DaemonIsStopping());
  on_serving_(loaded_->tenure->term());
  if (options_.etcd) spdlog::info("this daemon leads in term {}", loaded_->tenure->term());
}

void Engine::Start(std::vector<Pusher*> pushers, OnServing on_serving) {
  pushers_ = std::move(pushers);
  on_serving_ = std::move(on_serving);
  if (loaded_ != nullptr) {
    Open();
  } else {
    on_serving_(std::nullopt);
  }
  thread_ = std::thread([this] { Run(); });
}

void Engine::Stop() {
  if (!thread_.joinable()) return;
  stopping_.Notify();
  entrance_.inbox.Close(DaemonIsStopping());
  thread_.join();
}

absl::Status Engine::Serve(Loaded& loaded) {
  Inbox& inbox = entrance_.inbox;
  Meters& meters = entrance_.monitor.meters();
  Journal& journal = loaded.tenure->journal();
  loaded.compactor.emplace(journal, options_.keep_usage, options_.keep_usage_bytes,
                           [&](const absl::Status& status) { loaded.Fail(status, entrance_); });
  CommitQueue commits(journal, [&](absl::Duration took) {
    meters.TimeCommit(took);
    directory_.NoteCommit(journal.last());
    loaded.compactor->Review();
  });
  std::thread committer([&] {
    while (commits.AwaitWork()) {
      if (const absl::Status status = commits.CommitWaiting(); !status.ok())
        loaded.Fail(status, entrance_);
    }
  });
  Loop loop(loaded.scheduler, entrance_.tokens, commits, pushers_);
  std::vector<std::shared_ptr<Task>> batch;
  while (inbox.Take(loop.NextStep() - Now(), batch)) {
    // An answer that needs no write passes no fence. It is true if nobody else led when it was
    // asked.
    if (const absl::Status held = loaded.tenure->CheckHeld(); !held.ok()) {
      loaded.Fail(held, entrance_);
      for (const std::shared_ptr<Task>& task : batch) task->Fail(loaded.Refusal(held));
      break;
    }
    const absl::Time now = Now();
    loop.Step(now, batch);
    batch.clear();
    const absl::Duration took = Now() - now;
    meters.TimeStep(took);
    if (loaded.scheduler.view().settled) absl::SleepFor(kLeastBetweenSteps - took);
  }
  commits.Close();
  committer.join();
  const std::lock_guard lock(loaded.mutex);
  loaded.retired = true;
  return loaded.failure;
}

void Engine::Run() {
  if (loaded_ == nullptr) {
    if (!AwaitTakeover()) return;
    Open();
  }
  while (true) {
    const absl::Status failure = Serve(*loaded_);
    const absl::Status told = failure.ok() ? DaemonIsStopping() : loaded_->Refusal(failure);
    on_serving_(std::nullopt);
    for (Pusher* const pusher : pushers_) pusher->Drop(told);
    loaded_->tenure->Resign();
    if (failure.ok()) return;
    Refuse(failure);
    Exchange(nullptr);
    if (!AwaitTakeover()) return;
    Open();
    if (!options_.etcd) spdlog::info("the store works again");
  }
}

absl::Status Engine::CheckLeads() {
  return WithJournal([](Journal& /*unread*/) { return absl::OkStatus(); });
}

absl::Status Engine::WithJournal(absl::FunctionRef<absl::Status(Journal&)> read) {
  std::unique_lock lock(loaded_mutex_);
  const std::shared_ptr<Loaded> loaded = loaded_;
  lock.unlock();
  if (loaded == nullptr) return absl::UnavailableError("the daemon's store has failed");
  const absl::Status status = read(loaded->tenure->journal());
  // The next leader may have compacted away what it was reading.
  const absl::Status held = loaded->tenure->CheckHeld();
  return held.ok() ? status : loaded->Refusal(held);
}

}  // namespace fairshare
