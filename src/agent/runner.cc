#include "agent/runner.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <fstream>

#include "absl/strings/strip.h"
#include "agent/owner.h"
#include "agent/process.h"
#include "agent/supervisor/cgroup.h"
#include "api/specs.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

constexpr const char* kHoldsFile = "/holds";
using supervisor::Cause;

void SetUse(int64_t peak_memory, int64_t cpu_ms, v1::Use& use) {
  if (peak_memory > 0) use.set_peak_memory(static_cast<double>(peak_memory));
  if (cpu_ms >= 0) use.set_cpu_seconds(static_cast<double>(cpu_ms) / 1000);
}

// Within what the daemon keeps, and never half a character.
std::string ShortRefusal(absl::string_view text) {
  std::string shown = Printable(text);
  while (shown.size() > limits::kNameBytes || !IsUtf8(shown)) shown.pop_back();
  return shown;
}

}  // namespace

Runner::Runner(const AgentOptions& options, Workplace& workplace, const Cgroups& cgroups,
               const Gpus& gpus, Variables way_to_daemon)
    : options_(options),
      workplace_(workplace),
      cgroups_(cgroups),
      gpus_(gpus),
      way_to_daemon_(std::move(way_to_daemon)),
      cursor_(workplace.last_id()) {
  for (const uint64_t id : workplace_.Running()) Adopt(id);
}

void Runner::Adopt(uint64_t id) {
  Running& running = running_[id];
  // Without this, the last agent died in starting it.
  const bool is_whole = running.holds.ParseFromString(
                            ReadFile(workplace_.DirectoryOf(id) + kHoldsFile).value_or("")) &&
                        running.holds.allocation_id() == id;
  if (is_whole && !Exists(workplace_.ControlOf(id))) return;
  running.control = workplace_.OpenControl(id);
  if (running.control->get() < 0) {
    Collect(id);
  } else if (const std::string cgroup = cgroups_.PathFor(id); !cgroup.empty()) {
    // Restarting the agent's unit takes the controllers away from what is below it.
    supervisor::SetLimits(cgroup, std::llround(AmountOf(running.holds.resources(), "memory")),
                          std::llround(AmountOf(running.holds.resources(), "cpu") * 1000));
  }
}

void Runner::Obey(const v1::HeartbeatResponse& orders) {
  for (const v1::StartOrder& order : orders.start()) {
    if (order.allocation().id() > cursor_) Start(order);
  }
  for (const v1::LimitOrder& order : orders.limits()) {
    const int64_t limit = LimitInMilliseconds(order.time_limit_seconds());
    Tell(order.allocation_id(),
         supervisor::kLimit + std::string(reinterpret_cast<const char*>(&limit), sizeof limit));
  }
  for (const uint64_t id : orders.warn()) Tell(id, {&supervisor::kWarn, 1});
  for (const uint64_t id : orders.stop()) Stop(id);
  cursor_ = std::max(cursor_, orders.order_cursor());
}

absl::Status Runner::Launch(const v1::StartOrder& order, Running& running) {
  const uint64_t id = order.allocation().id();
  const std::string directory = workplace_.DirectoryOf(id);
  RETURN_IF_ERROR(workplace_.Add(id));
  absl::StatusOr<supervisor::Launch> launch =
      order.has_command() ? LaunchFor(order, options_, gpus_, way_to_daemon_)
                          : supervisor::Launch();
  const Owner owner = launch.ok() ? Owner{order.user(), launch->user, launch->group, launch->groups}
                                  : Owner{order.user()};
  const std::string pipe = workplace_.ControlOf(id);
  if (!owner.Write(directory) ||
      (order.has_command() && mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR) != 0) ||
      !(std::ofstream(directory + kHoldsFile) << running.holds.SerializeAsString() << std::flush))
    return FileError("write to", directory);
  if (!order.has_command() || !launch.ok()) return launch.status();

  launch->cgroup = cgroups_.PathFor(id);
  launch->supervisors_cgroup = cgroups_.PathForSupervisors();
  // In memory, as it holds the user's secrets.
  const std::string bytes = supervisor::Encode(*launch);
  const FileHandle encoded(memfd_create("launch", MFD_CLOEXEC));
  const FileHandle orders(open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  const FileHandle folder(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  running.control = workplace_.OpenControl(id);
  if (write(encoded.get(), bytes.data(), bytes.size()) != std::ssize(bytes) || orders.get() < 0 ||
      folder.get() < 0 || running.control->get() < 0)
    return FileError("prepare", directory);
  ASSIGN_OR_RETURN(running.child, Spawn({SupervisorPath()},
                                        {-1, -1, -1, encoded.get(), orders.get(), folder.get()}));
  return absl::OkStatus();
}

void Runner::Start(const v1::StartOrder& order) {
  const v1::Allocation& allocation = order.allocation();
  Running& running = running_[allocation.id()];
  running.holds.set_allocation_id(allocation.id());
  *running.holds.mutable_resources() = allocation.resources();
  *running.holds.mutable_devices() = allocation.devices();
  *running.holds.mutable_ports() = allocation.ports();
  if (const absl::Status status = Launch(order, running); !status.ok())
    EndWith(allocation.id(), {supervisor::kCannotRun, Cause::kRefusal},
            std::string(status.message()));
}

// In the place of a supervisor.
void Runner::EndWith(uint64_t id, const supervisor::Result& result, const std::string& complaint) {
  const std::string directory = workplace_.DirectoryOf(id) + "/";
  spdlog::warn("allocation {}: {}", id, Printable(complaint));
  std::ofstream(directory + supervisor::kStderrFile, std::ios::app)
      << "fairshare: " << absl::StripPrefix(complaint, "ended as ") << '\n';
  if (result.cause == Cause::kRefusal)
    std::ignore = symlink(complaint.c_str(), (directory + supervisor::kRefusalLink).c_str());
  std::ignore = symlink(Encode(result).c_str(), (directory + supervisor::kExitLink).c_str());
  Note(id, result, complaint);
}

void Runner::Note(uint64_t id, const supervisor::Result& result, const std::string& refusal) {
  v1::Use use = running_[id].use;
  running_.erase(id);
  exits_[id].at_ms = result.ended_ms;
  v1::Exit& exit = exits_[id].exit;
  exit.set_allocation_id(id);
  exit.set_exit_code(result.code);
  exit.set_at_shutdown(result.cause == Cause::kShutdown);
  exit.set_interrupted(result.cause == Cause::kWarning || exit.at_shutdown());
  exit.set_stopped(result.cause == Cause::kStopOrder);
  exit.set_timed_out(result.cause == Cause::kTimeLimit);
  exit.set_never_started(result.cause == Cause::kRefusal);
  if (!refusal.empty())
    *(exit.never_started() ? exit.mutable_refusal() : exit.mutable_complaint()) =
        ShortRefusal(refusal);
  exit.set_signal(static_cast<int32_t>(std::max<int64_t>(result.signal, 0)));
  SetUse(result.peak_memory, result.cpu_ms, use);
  if (use.ByteSizeLong() > 0) exit.mutable_use()->Swap(&use);
  if (result.code != 0 || exit.timed_out())
    exit.set_last_output(
        ReadFile(workplace_.DirectoryOf(id) + "/" + supervisor::kTailFile).value_or(""));
  if (result.ran_ms >= 0) exit.set_ran_seconds(static_cast<double>(result.ran_ms) / 1000);
}

void Runner::Collect(uint64_t id) {
  const Running& running = running_.at(id);
  if (running.child != 0) waitpid(running.child, nullptr, 0);
  const std::string directory = workplace_.DirectoryOf(id);
  const FileHandle folder(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (const std::optional<supervisor::Result> result = supervisor::ReadResult(folder.get())) {
    Note(id, *result, supervisor::ReadLink(folder.get(), supervisor::kRefusalLink));
    return;
  }
  cgroups_.KillAndRemove(id);
  // Only a directory that names its owner has a mark for the start.
  const bool may_have_started =
      !supervisor::ReadLink(folder.get(), supervisor::kStartedLink).empty() ||
      (running.holds.allocation_id() == id && !Owner::Read(directory));
  if (may_have_started) {
    EndWith(id, {supervisor::kKilledBySignal + SIGKILL}, "ended as its supervisor was killed");
  } else if (running.child != 0) {
    EndWith(id, {supervisor::kCannotRun, Cause::kRefusal},
            "its supervisor ended before starting it");
  } else {
    Note(id, {.cause = Cause::kRefusal}, "");
  }
}

void Runner::Tell(uint64_t id, absl::string_view order) {
  const auto found = running_.find(id);
  // It fails only if the supervisor has just ended, which Wait will see.
  if (found != running_.end() && found->second.control != nullptr)
    std::ignore = write(found->second.control->get(), order.data(), order.size());
}

void Runner::Stop(uint64_t id) {
  if (IsRunning(id) && running_[id].control != nullptr) {
    Tell(id, {&supervisor::kStop, 1});
  } else if (!exits_.contains(id)) {
    // The daemon sends no start order for what it is stopping already.
    Note(id,
         {.cause = IsRunning(id) || Exists(Workplace::DirectoriesOf(workplace_.path(), id)[1])
                       ? Cause::kStopOrder
                       : Cause::kRefusal},
         "");
  }
}

void Runner::StopAll() {
  for (auto next = running_.begin(); next != running_.end();) Stop((next++)->first);
}

template <typename Message>
void Runner::AddExits(Message& message) const {
  message.set_order_cursor(cursor_);
  const int64_t now = supervisor::MillisecondsSinceBoot();
  for (const auto& [id, ended] : exits_) {
    v1::Exit& exit = *message.add_exits() = ended.exit;
    if (ended.at_ms >= 0 && ended.at_ms <= now)
      exit.set_ended_seconds_ago(static_cast<double>(now - ended.at_ms) / 1000);
  }
}

void Runner::Report(v1::HeartbeatRequest& heartbeat) const { AddExits(heartbeat); }

void Runner::Report(v1::NodeRegistration& registration) const {
  AddExits(registration);
  for (const auto& [id, running] : running_) *registration.add_running() = running.holds;
}

void Runner::ReportUse(v1::HeartbeatRequest& heartbeat) {
  const GpuSamples samples = gpu_watch_.Take();
  for (auto& [id, running] : running_) {
    v1::Use& use = running.use;
    const FileHandle file(open((workplace_.DirectoryOf(id) + "/" + supervisor::kUseFile).c_str(),
                               O_RDONLY | O_CLOEXEC));
    std::array<int64_t, 2> counts{};
    if (read(file.get(), counts.data(), sizeof counts) != sizeof counts) continue;
    SetUse(counts[0], counts[1], use);
    // The driver cannot say whose the work on a shared GPU is.
    for (const std::string& device : running.holds.devices()) {
      const auto sample = samples.find(device);
      if (sample == samples.end() ||
          AmountOf(running.holds.resources(), "gpu") < running.holds.devices_size())
        continue;
      use.set_gpu_utilization(use.gpu_utilization() +
                              (sample->second.utilization - use.gpu_utilization()) /
                                  ++running.gpu_samples);
      use.set_peak_gpu_memory(std::max(use.peak_gpu_memory(), sample->second.memory));
    }
    (*heartbeat.mutable_uses())[id] = use;
  }
}

void Runner::Acknowledge(const google::protobuf::RepeatedPtrField<v1::Exit>& exits) {
  for (const v1::Exit& exit : exits) {
    exits_.erase(exit.allocation_id());
    workplace_.Retire(exit.allocation_id());
  }
}

void Runner::Wait(int other, absl::Duration timeout) {
  std::vector<pollfd> watched = {{other, POLLIN}};
  std::vector<uint64_t> ids = {0};
  for (const auto& [id, running] : running_) {
    if (running.control == nullptr) continue;
    // The writing end of a pipe has an error once nobody reads it.
    watched.push_back({running.control->get(), 0});
    ids.push_back(id);
  }
  timeout =
      std::clamp(absl::Ceil(timeout, absl::Milliseconds(1)), absl::ZeroDuration(), absl::Hours(1));
  poll(watched.data(), watched.size(), static_cast<int>(absl::ToInt64Milliseconds(timeout)));
  for (size_t i = 1; i < watched.size(); ++i) {
    if (watched[i].revents != 0) Collect(ids[i]);
  }
}

}  // namespace fairshare
