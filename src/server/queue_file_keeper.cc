#include "server/queue_file_keeper.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <set>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "config/queue_file.h"
#include "config/review.h"
#include "server/events.h"
#include "server/monitor.h"
#include "server/run_on_loop.h"
#include "store/records.h"

namespace fairshare {
namespace {

constexpr size_t kMostLinesOfAReload = 1000;

absl::StatusOr<Config> ConfigOf(const store::v1::QueueFile& file) {
  return file.path().empty() ? DefaultConfig() : ParseQueueFile(file.text(), file.path());
}

// Gives `next` the files before it under whose settings leaves drain.
void KeepEarlier(const store::v1::QueueFile& previous, const CoreView& view,
                 store::v1::QueueFile& next) {
  std::set<std::string> draining;
  for (const auto& queue : view.tree.queues()) {
    if (queue->origin == QueueOrigin::kDraining) draining.insert(queue->path);
  }
  std::vector<store::v1::EarlierQueueFile> kept(1);
  for (const store::v1::EarlierQueueFile& earlier : previous.earlier()) {
    kept.push_back(earlier);
    kept.back().clear_leaves();
    for (const std::string& leaf : earlier.leaves()) {
      if (draining.erase(leaf) > 0) kept.back().add_leaves(leaf);
    }
  }
  if (!previous.path().empty() && previous.text() != next.text()) {
    kept.front().set_path(previous.path());
    kept.front().set_text(previous.text());
    kept.front().mutable_leaves()->Assign(draining.begin(), draining.end());
  }
  next.clear_earlier();
  for (store::v1::EarlierQueueFile& earlier : kept) {
    if (!earlier.leaves().empty()) *next.add_earlier() = std::move(earlier);
  }
}

}  // namespace

std::vector<Config> EarlierConfigs(const store::v1::QueueFile& file) {
  std::vector<Config> configs;
  for (const store::v1::EarlierQueueFile& earlier : file.earlier()) {
    if (absl::StatusOr<Config> config = ParseQueueFile(earlier.text(), earlier.path()); config.ok())
      configs.push_back(*std::move(config));
  }
  return configs;
}

QueueFileKeeper::QueueFileKeeper(const DaemonOptions& options, Entrance entrance)
    : options_(options), entrance_(entrance), config_(options.config) {
  file_.set_path(Printable(options.config_file));
  file_.set_text(options.config_text);
}

absl::StatusOr<Config> QueueFileKeeper::Adopt(Stored& loaded) {
  const std::optional<store::v1::QueueFile>& stored = loaded.queue_file;
  const std::lock_guard lock(mutex_);
  if (stored) loaded.facts.earlier_configs = EarlierConfigs(*stored);
  if (stored && options_.etcd) {
    absl::StatusOr<Config> config = ConfigOf(*stored);
    RETURN_IF_ERROR(Within("the stored queue file", config.status()));
    config_ = *std::move(config);
    file_ = *stored;
    if (!options_.config_file.empty() &&
        ReadFile(options_.config_file).value_or("") != file_.text()) {
      spdlog::warn(
          "{} differs from the stored queue file, which stays in force; `fairshare config show` "
          "prints that one, and `fairshare config reload --file` replaces it",
          Printable(options_.config_file));
    }
  } else if (stored && stored->text() != file_.text()) {
    if (absl::StatusOr<Config> last = ConfigOf(*stored); last.ok())
      loaded.facts.earlier_configs.insert(loaded.facts.earlier_configs.begin(), *std::move(last));
  }
  return config_;
}

void QueueFileKeeper::NoteLoaded(const std::optional<store::v1::QueueFile>& stored,
                                 const CoreView& view, std::string& records) {
  const std::lock_guard lock(mutex_);
  if (stored) KeepEarlier(*stored, view, file_);
  if (stored && stored->text() == file_.text() && stored->path() == file_.path()) return;
  file_.set_since(absl::ToUnixNanos(absl::Now()));
  AppendPut(records, {RecordKind::kQueueFile}, file_);
}

// A reload after a takeover must not quietly undo one that was made on another machine.
absl::Status QueueFileKeeper::CheckNotStale(const store::v1::QueueFile& own) const {
  const std::lock_guard lock(mutex_);
  struct stat about{};
  if (!options_.etcd || file_.path().empty() || own.text() == file_.text() ||
      stat(options_.config_file.c_str(), &about) != 0 ||
      absl::TimeFromTimespec(about.st_ctim) >= absl::FromUnixNanos(file_.since()))
    return absl::OkStatus();
  return WrongState("the leader's ", own.path(),
                    " is older than the queue file in force; `fairshare config show` prints that "
                    "one, and `fairshare config reload --file` replaces it");
}

absl::StatusOr<store::v1::QueueFile> QueueFileKeeper::Read(
    const v1::ReloadConfigRequest& request) const {
  store::v1::QueueFile file;
  file.set_since(absl::ToUnixNanos(absl::Now()));
  if (request.has_file()) {
    if (!options_.etcd)
      return WrongState("a lone daemon reads its --config at each start, so change that file");
    file.set_path(request.file_name().empty() ? "queues.yaml" : request.file_name());
    RETURN_IF_ERROR(CheckName("file_name", file.path()));
    file.set_text(request.file());
    return file;
  }
  if (options_.config_file.empty())
    return WrongState("the daemon was started without --config, so there is no file to read");
  file.set_path(Printable(options_.config_file));
  ASSIGN_OR_RETURN(*file.mutable_text(), ReadFile(options_.config_file));
  RETURN_IF_ERROR(CheckNotStale(file));
  return file;
}

absl::Status QueueFileKeeper::Apply(const std::string& by, const v1::ReloadConfigRequest& request,
                                    v1::ReloadConfigResponse& outcome) {
  ASSIGN_OR_RETURN(store::v1::QueueFile file, Read(request));
  ASSIGN_OR_RETURN(Config config, ConfigOf(file));
  std::string records;
  const auto reload = [&](Scheduler& scheduler) {
    RETURN_IF_ERROR(scheduler.Reload(config));
    const std::lock_guard lock(mutex_);
    KeepEarlier(file_, scheduler.view(), file);
    AppendPut(records, {RecordKind::kQueueFile}, file);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RunOnLoop(entrance_.inbox, reload, records));

  std::unique_lock lock(mutex_);
  const std::vector<ConfigChange> changes = ConfigChanges(config_, config);
  const std::vector<std::string> warnings = Warnings(config);
  spdlog::info("{} reloaded the queue file: {}", by, Counted(std::ssize(changes), "change"));
  for (const ConfigChange& change : absl::MakeSpan(changes).subspan(0, kMostLinesOfAReload))
    spdlog::info("  {}", *outcome.add_differences() = change.line);
  for (const std::string& line : absl::MakeSpan(warnings).subspan(0, kMostLinesOfAReload))
    spdlog::warn("{}", *outcome.add_warnings() = line);
  file_ = std::move(file);
  config_ = std::move(config);
  lock.unlock();
  entrance_.monitor.NoteAndWait(entrance_.inbox, ReloadEvents(changes), by);
  return absl::OkStatus();
}

absl::Status QueueFileKeeper::Reload(const std::string& by, const v1::ReloadConfigRequest& request,
                                     v1::ReloadConfigResponse& outcome) {
  const std::lock_guard one_at_a_time(reload_mutex_);
  RETURN_IF_ERROR(entrance_.inbox.status());
  absl::Status status = Apply(by, request, outcome);
  entrance_.monitor.meters().NoteReload(status.ok());
  if (status.ok()) return status;
  spdlog::error("{} asked for a reload, but the old queue file stays: {}", by,
                Printable(absl::StrReplaceAll(status.message(), {{"\n", "; "}})));
  entrance_.monitor.NoteAndWait(
      entrance_.inbox,
      {RefusalEvent(v1::EVENT_TYPE_CONFIG_REFUSED, "the old queue file stays", status)}, by);
  return status;
}

Config QueueFileKeeper::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

std::string QueueFileKeeper::text() const {
  const std::lock_guard lock(mutex_);
  return file_.text();
}

}  // namespace fairshare
