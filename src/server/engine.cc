#include "server/engine.h"

#include <spdlog/spdlog.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "config/queue_file.h"
#include "config/review.h"
#include "server/compactor.h"
#include "server/events.h"
#include "server/loop.h"
#include "server/monitor.h"
#include "server/run_on_loop.h"

namespace fairshare {
namespace {

constexpr absl::Duration kBetweenReloads = absl::Seconds(5);

absl::Status DaemonIsStopping() { return absl::UnavailableError("the daemon is stopping"); }

}  // namespace

struct Engine::Loaded {
  Loaded(std::unique_ptr<Store> opened, const Config& config, const SchedulerOptions& options)
      : store(std::move(opened)), scheduler(config, options) {}

  void Fail(const absl::Status& status, Inbox& inbox) {
    const std::lock_guard lock(mutex);
    failure.Update(status);
    inbox.Close(StoreIsDown(failure));
  }

  std::unique_ptr<Store> store;
  Journal journal{*store};
  Scheduler scheduler;
  std::mutex mutex;
  absl::Status failure;
  std::optional<Compactor> compactor;
};

Engine::Engine(DaemonOptions options, const DataDirectory& directory, Inbox& inbox,
               TokenTable& tokens, Monitor& monitor)
    : options_(std::move(options)),
      directory_(directory),
      inbox_(inbox),
      tokens_(tokens),
      monitor_(monitor) {}

Engine::~Engine() { Stop(); }

// The wall clock is read only on loading, so that setting it cannot expire a node or a lease.
absl::Time Engine::Now() const {
  return loaded_at_ + absl::FromChrono(std::chrono::steady_clock::now() - loaded_at_steady_);
}

std::shared_ptr<Engine::Loaded> Engine::Exchange(std::shared_ptr<Loaded> next) {
  const std::lock_guard lock(loaded_mutex_);
  return std::exchange(loaded_, std::move(next));
}

absl::Status Engine::Load() {
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, directory_.OpenStore());
  std::unique_lock config_lock(config_mutex_);
  const auto loaded = std::make_shared<Loaded>(std::move(store), options_.config,
                                               SchedulerOptions{.timeouts = options_.timeouts});
  config_lock.unlock();
  RETURN_IF_ERROR(Within(Printable(directory_.PathOf("fairshare.db")),
                         Recover(loaded->journal, absl::Now(), loaded->scheduler, tokens_)));
  RETURN_IF_ERROR(directory_.CheckNothingIsLost(loaded->journal.last()));
  RETURN_IF_ERROR(loaded->store->StartWriting());
  RETURN_IF_ERROR(EnsureAdminToken(loaded->journal));

  const State& state = loaded->scheduler.state();
  loaded_at_ = std::max(absl::Now(), state.now);
  loaded_at_steady_ = std::chrono::steady_clock::now();
  loaded->scheduler.ResumeAt(loaded_at_);
  spdlog::info("loaded {}, {} and {}",
               Counted(static_cast<int64_t>(state.nodes.in_cluster()), "node"),
               Counted(static_cast<int64_t>(state.apps.live()), "live app"),
               Counted(state.tree.root().totals.running(), "running allocation"));
  for (const auto& queue : state.tree.queues()) {
    if (queue->origin == QueueOrigin::kDraining)
      spdlog::warn("{} has apps but is not a leaf in the queue file, so it drains", queue->path);
  }
  Exchange(loaded);
  return absl::OkStatus();
}

// Whoever can write to the data directory is an admin anyway, so this is also the way back in.
absl::Status Engine::EnsureAdminToken(Journal& journal) {
  const std::string path = directory_.PathOf("admin.token");
  const std::string known = ReadFile(path).value_or("");
  if (tokens_.Authenticate(absl::StripAsciiWhitespace(known), absl::Now()).ok())
    return absl::OkStatus();
  v1::CreateTokenRequest request;
  request.set_name("admin");
  request.set_role(v1::ROLE_ADMIN);
  request.set_retry_key("admin.token");
  ASSIGN_OR_RETURN(const v1::CreateTokenResponse made, tokens_.Create(request, absl::Now()));
  std::string records;
  tokens_.Record(records);
  RETURN_IF_ERROR(journal.Append(records));
  directory_.NoteCommit(journal.last());
  RETURN_IF_ERROR(WritePrivateFile(path, made.secret() + "\n"));
  spdlog::info("wrote a new admin token to {}", Printable(path));
  return absl::OkStatus();
}

void Engine::Start(std::vector<Pusher*> pushers, std::function<void(bool)> on_health) {
  pushers_ = std::move(pushers);
  on_health_ = std::move(on_health);
  thread_ = std::thread([this] { Run(); });
}

void Engine::Stop() {
  if (!thread_.joinable()) return;
  stopping_.Notify();
  inbox_.Close(DaemonIsStopping());
  thread_.join();
}

absl::Status Engine::Serve(Loaded& loaded) {
  loaded.compactor.emplace(loaded.journal, options_.keep_usage,
                           [&](const absl::Status& status) { loaded.Fail(status, inbox_); });
  CommitQueue commits(loaded.journal, [&](absl::Duration took) {
    monitor_.meters().TimeCommit(took);
    directory_.NoteCommit(loaded.journal.last());
    loaded.compactor->Review();
  });
  std::thread committer([&] {
    while (commits.AwaitWork()) {
      if (const absl::Status status = commits.CommitWaiting(); !status.ok())
        loaded.Fail(status, inbox_);
    }
  });
  Loop loop(loaded.scheduler, tokens_, commits, pushers_);
  std::vector<std::shared_ptr<Task>> batch;
  while (inbox_.Take(loop.NextStep() - Now(), batch)) {
    const absl::Time now = Now();
    loop.Step(now, batch);
    batch.clear();
    monitor_.meters().TimeStep(Now() - now);
  }
  commits.Close();
  committer.join();
  const std::lock_guard lock(loaded.mutex);
  return loaded.failure;
}

void Engine::Run() {
  for (absl::Status status = Serve(*loaded_); !status.ok(); status = Serve(*loaded_)) {
    on_health_(false);
    for (Pusher* const pusher : pushers_) pusher->Drop(StoreIsDown(status));
    Exchange(nullptr);
    do {
      spdlog::error("the store has failed, so calls are refused; running work goes on: {}",
                    Printable(status.message()));
      if (stopping_.WaitForNotificationWithTimeout(kBetweenReloads)) return;
      status = Load();
    } while (!status.ok());
    inbox_.Reopen();
    // Stop may have closed it just before.
    if (stopping_.HasBeenNotified()) inbox_.Close(DaemonIsStopping());
    on_health_(true);
    spdlog::info("the store works again");
  }
  for (Pusher* const pusher : pushers_) pusher->Drop(DaemonIsStopping());
}

absl::Status Engine::Reload(const std::string& by, v1::ReloadConfigResponse& outcome) {
  constexpr size_t kMostLines = 1000;
  if (options_.config_file.empty())
    return WrongState("the daemon was started without --config, so there is no file to read");
  const std::lock_guard one_at_a_time(reload_mutex_);
  absl::StatusOr<Config> config = ReadQueueFile(options_.config_file);
  absl::Status status = config.status();
  if (status.ok())
    status = RunOnLoop(inbox_, [&](Scheduler& scheduler) { return scheduler.Reload(*config); });
  monitor_.meters().NoteReload(status.ok());
  if (!status.ok()) {
    const std::string why = Printable(absl::StrReplaceAll(status.message(), {{"\n", "; "}}));
    spdlog::error("{} asked for a reload, but the old queue file stays: {}", by, why);
    monitor_.Publish(
        {RefusalEvent(v1::EVENT_TYPE_CONFIG_REFUSED, "the old queue file stays", status)}, by);
    return status;
  }
  const std::lock_guard lock(config_mutex_);
  const std::vector<std::string> differences = Differences(options_.config, *config);
  const std::vector<std::string> warnings = Warnings(*config);
  spdlog::info("{} reloaded the queue file: {}", by, Counted(std::ssize(differences), "change"));
  for (const std::string& line : absl::MakeSpan(differences).subspan(0, kMostLines))
    spdlog::info("  {}", *outcome.add_differences() = line);
  for (const std::string& line : absl::MakeSpan(warnings).subspan(0, kMostLines))
    spdlog::warn("{}", *outcome.add_warnings() = line);
  monitor_.Publish(ReloadEvents(differences), by);
  options_.config = *std::move(config);
  return absl::OkStatus();
}

Config Engine::ConfigInForce() {
  const std::lock_guard lock(config_mutex_);
  return options_.config;
}

absl::Status Engine::WithJournal(absl::FunctionRef<absl::Status(Journal&)> read) {
  std::unique_lock lock(loaded_mutex_);
  const std::shared_ptr<Loaded> loaded = loaded_;
  lock.unlock();
  if (loaded == nullptr) return absl::UnavailableError("the daemon's store has failed");
  return read(loaded->journal);
}

}  // namespace fairshare
