#include "agent/runner.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "agent/process.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

constexpr const char* kHoldsFile = "/holds";
constexpr const char* kControlPipe = "/control";

// It fails unless a supervisor has the other end.
std::unique_ptr<FileHandle> OpenControl(const std::string& directory) {
  return std::make_unique<FileHandle>(
      open((directory + kControlPipe).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
}

std::string ExitPath(const std::string& directory) {
  return directory + "/" + supervisor::kExitFile;
}

}  // namespace

std::string SupervisorPath() {
  static const std::string kPath =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("fairshare-supervisor");
  return kPath;
}

Runner::Runner(const AgentOptions& options, Workplace& workplace, const Cgroups& cgroups,
               Variables way_to_daemon)
    : options_(options),
      workplace_(workplace),
      cgroups_(cgroups),
      way_to_daemon_(std::move(way_to_daemon)),
      cursor_(workplace.last_id()) {
  for (const uint64_t id : workplace_.Running()) Adopt(id);
}

void Runner::Adopt(uint64_t id) {
  const std::string directory = workplace_.DirectoryOf(id);
  Running running;
  // The last agent died in starting it. The daemon will find it missing, and run it again.
  if (!running.holds.ParseFromString(ReadFile(directory + kHoldsFile).value_or("")) ||
      running.holds.allocation_id() != id) {
    workplace_.Retire(id);
    return;
  }
  if (Exists(directory + kControlPipe)) running.control = OpenControl(directory);
  const bool has_ended = running.control != nullptr && running.control->get() < 0;
  running_[id] = std::move(running);
  if (has_ended) Collect(id);
}

void Runner::Obey(const v1::HeartbeatResponse& orders) {
  for (const v1::StartOrder& order : orders.start()) {
    if (order.allocation().id() > cursor_) Start(order);
  }
  for (const uint64_t id : orders.warn()) Tell(id, supervisor::kWarn);
  for (const uint64_t id : orders.stop()) Stop(id);
  cursor_ = std::max(cursor_, orders.order_cursor());
}

absl::Status Runner::Launch(const v1::StartOrder& order, Running& running) {
  const uint64_t id = order.allocation().id();
  const std::string directory = workplace_.DirectoryOf(id);
  RETURN_IF_ERROR(workplace_.Add(id));
  const std::string pipe = directory + kControlPipe;
  if (order.has_command() && mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR) != 0)
    return FileError("make", pipe);
  if (!(std::ofstream(directory + kHoldsFile) << running.holds.SerializeAsString() << std::flush))
    return FileError("write to", directory);
  if (!order.has_command()) return absl::OkStatus();

  ASSIGN_OR_RETURN(supervisor::Launch launch, LaunchFor(order, options_, way_to_daemon_));
  launch.cgroup = cgroups_.PathFor(id);
  // In memory, as it holds the user's secrets.
  const std::string bytes = supervisor::Encode(launch);
  const FileHandle encoded(memfd_create("launch", MFD_CLOEXEC));
  const FileHandle orders(open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  const FileHandle folder(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  running.control = OpenControl(directory);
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
    EndWith(allocation.id(), supervisor::kCannotRun,
            absl::StrCat("node ", allocation.node(), " did not run it: ", status.message()));
}

void Runner::EndWith(uint64_t id, int code, absl::string_view complaint) {
  const std::string directory = workplace_.DirectoryOf(id);
  spdlog::warn("allocation {}: {}", id, Printable(complaint));
  std::ofstream(directory + "/" + supervisor::kStderrFile, std::ios::app)
      << "fairshare: " << complaint << '\n';
  std::ignore = symlink(absl::StrCat(code, " 0").c_str(), ExitPath(directory).c_str());
  running_.erase(id);
  exits_[id].set_allocation_id(id);
  exits_[id].set_exit_code(code);
}

void Runner::Collect(uint64_t id) {
  if (const pid_t child = running_.at(id).child; child != 0) waitpid(child, nullptr, 0);
  std::error_code ignored;
  const std::pair<std::string, std::string> noted = absl::StrSplit(
      std::filesystem::read_symlink(ExitPath(workplace_.DirectoryOf(id)), ignored).string(), ' ');
  int code = 0;
  if (!absl::SimpleAtoi(noted.first, &code)) {
    cgroups_.KillAndRemove(id);
    EndWith(id, supervisor::kKilledBySignal + SIGKILL, "its supervisor was killed");
    return;
  }
  running_.erase(id);
  v1::Exit& exit = exits_[id];
  exit.set_allocation_id(id);
  exit.set_exit_code(code);
  exit.set_at_shutdown(noted.second == "2");
  exit.set_interrupted(noted.second == "1" || exit.at_shutdown());
}

void Runner::Tell(uint64_t id, char order) {
  const auto found = running_.find(id);
  // It fails only if the supervisor has just ended, which Wait will see.
  if (found != running_.end() && found->second.control != nullptr)
    std::ignore = write(found->second.control->get(), &order, 1);
}

void Runner::Stop(uint64_t id) {
  if (IsRunning(id) && running_[id].control != nullptr) {
    Tell(id, supervisor::kStop);
  } else {
    running_.erase(id);
    exits_[id].set_allocation_id(id);
  }
}

void Runner::StopAll() {
  for (auto next = running_.begin(); next != running_.end();) Stop((next++)->first);
}

void Runner::Report(v1::HeartbeatRequest& heartbeat) const {
  heartbeat.set_order_cursor(cursor_);
  for (const auto& [id, exit] : exits_) *heartbeat.add_exits() = exit;
}

void Runner::Report(v1::NodeRegistration& registration) const {
  registration.set_order_cursor(cursor_);
  for (const auto& [id, exit] : exits_) *registration.add_exits() = exit;
  for (const auto& [id, running] : running_) *registration.add_running() = running.holds;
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
