#include "agent/workplace.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/owner.h"
#include "agent/supervisor/protocol.h"
#include "api/client.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

namespace fs = std::filesystem;

constexpr const char* kRunning = "running";
constexpr const char* kEnded = "ended";
constexpr size_t kMostEnded = 100'000;

// When the first process started, which tells one life of a container from the next.
std::string StartOfInit() {
  constexpr size_t kStartTime = 19;
  const std::string status = ReadFile("/proc/1/stat").value_or("");
  const std::vector<std::string> fields =
      absl::StrSplit(status.substr(status.rfind(')') + 1), ' ', absl::SkipEmpty());
  return fields.size() > kStartTime ? fields[kStartTime] : "";
}

int64_t TenthOfDisk(const std::string& path) {
  struct statvfs disk{};
  statvfs(path.c_str(), &disk);
  return static_cast<int64_t>(disk.f_blocks * disk.f_frsize / 10);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Workplace>> Workplace::Open(const std::string& path,
                                                           std::optional<int64_t> kept_log_bytes) {
  RETURN_IF_ERROR(MakePrivateDirectory(path));
  std::error_code ignored;
  if ((fs::status(path, ignored).permissions() & fs::perms::others_write) != fs::perms::none)
    return WrongState("anybody may write to ", Printable(path),
                      "; give the agent a --data-dir of its own");
  for (const char* const folder : {kRunning, kEnded})
    RETURN_IF_ERROR(MakePrivateDirectory(fs::path(path) / folder));
  // Commands read the daemon's certificate authority from here.
  fs::permissions(path, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add,
                  ignored);
  const std::string lock = fs::path(path) / "agent.lock";
  auto workplace = std::make_unique<Workplace>(
      fs::absolute(path), open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR),
      kept_log_bytes);
  if (workplace->lock_.get() < 0) return FileError("open", lock);
  if (flock(workplace->lock_.get(), LOCK_EX | LOCK_NB) != 0)
    return WrongState("another agent is using ", Printable(path), "; give each its own --data-dir");
  RETURN_IF_ERROR(workplace->Load());
  return workplace;
}

Workplace::Workplace(std::string path, int lock, std::optional<int64_t> kept_log_bytes)
    : path_(std::move(path)),
      lock_(lock),
      kept_log_bytes_(kept_log_bytes.value_or(TenthOfDisk(path_))) {}

bool Workplace::HasRestarted() {
  const auto lives = [&](uint64_t id) { return OpenControl(id)->get() >= 0; };
  const std::string init = StartOfInit();
  return ReadFile(path_ + "/init").value_or(init) != init && std::ranges::none_of(Running(), lives);
}

absl::Status Workplace::Load() {
  machine_id_ = ReadFile(path_ + "/machine").value_or("");
  if (machine_id_.empty())
    RETURN_IF_ERROR(WritePrivateFile(path_ + "/machine", machine_id_ = UniqueKey()));
  ASSIGN_OR_RETURN(std::string boot, ReadFile("/proc/sys/kernel/random/boot_id"));
  absl::StripAsciiWhitespace(&boot);
  for (const uint64_t id : IdsIn(kEnded)) Keep(id);
  for (const uint64_t id : Running()) last_id_ = std::max(last_id_, id);
  if (const std::string noted = ReadFile(path_ + "/boot").value_or("");
      noted.starts_with(boot) && !HasRestarted()) {
    boot_id_ = noted.substr(boot.size());
  } else {
    // What had ended has yet to be reported.
    for (const uint64_t id : Running()) {
      std::error_code ignored;
      if (!fs::is_symlink(fs::path(DirectoryOf(id)) / supervisor::kExitLink, ignored)) Retire(id);
    }
    boot_id_ = UniqueKey();
    RETURN_IF_ERROR(WritePrivateFile(path_ + "/boot", boot + boot_id_));
  }
  if (ReadFile(path_ + "/init").value_or("none") == StartOfInit()) return absl::OkStatus();
  return WritePrivateFile(path_ + "/init", StartOfInit());
}

std::array<std::string, 2> Workplace::DirectoriesOf(const std::string& path, uint64_t id) {
  return {absl::StrCat(path, "/", kRunning, "/", id), absl::StrCat(path, "/", kEnded, "/", id)};
}

std::unique_ptr<FileHandle> Workplace::OpenControl(uint64_t id) const {
  return std::make_unique<FileHandle>(
      open(ControlOf(id).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
}

std::string Workplace::PathIn(const char* folder, uint64_t id) const {
  return absl::StrCat(path_, "/", folder, "/", id);
}

std::vector<uint64_t> Workplace::IdsIn(const char* folder) const {
  std::vector<uint64_t> ids;
  std::error_code ignored;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(fs::path(path_) / folder, ignored)) {
    if (uint64_t id = 0; absl::SimpleAtoi(entry.path().filename().string(), &id)) ids.push_back(id);
  }
  std::ranges::sort(ids);
  return ids;
}

std::vector<uint64_t> Workplace::Running() const { return IdsIn(kRunning); }

std::string Workplace::DirectoryOf(uint64_t id) const { return PathIn(kRunning, id); }

absl::Status Workplace::Add(uint64_t id) {
  last_id_ = std::max(last_id_, id);
  return mkdir(DirectoryOf(id).c_str(), S_IRWXU) == 0 ? absl::OkStatus()
                                                      : FileError("make", DirectoryOf(id));
}

void Workplace::Keep(uint64_t id) {
  int64_t bytes = 0;
  for (const char* const name :
       {supervisor::kStdoutFile, supervisor::kStderrFile, supervisor::kTurnsFile}) {
    if (struct stat file{}; stat(absl::StrCat(PathIn(kEnded, id), "/", name).c_str(), &file) == 0)
      bytes += file.st_blocks * S_BLKSIZE;
  }
  Ended& ended = ended_[Owner::Read(PathIn(kEnded, id)).value_or(Owner()).name];
  ended.outputs.emplace_back(id, bytes);
  ended.bytes += bytes;
  ++ended_count_;
  ended_bytes_ += bytes;
  last_id_ = std::max(last_id_, id);
}

void Workplace::Retire(uint64_t id) {
  if (rename(DirectoryOf(id).c_str(), PathIn(kEnded, id).c_str()) != 0) return;
  Keep(id);
  while ((ended_count_ > kMostEnded || ended_bytes_ > kept_log_bytes_) && DropOldestOfHeaviest()) {
  }
}

bool Workplace::DropOldestOfHeaviest() {
  const bool by_count = ended_count_ > kMostEnded;
  const auto heaviest = std::ranges::max_element(ended_, {}, [&](const auto& entry) {
    return by_count ? std::ssize(entry.second.outputs) : entry.second.bytes;
  });
  auto& [outputs, bytes] = heaviest->second;
  // The highest stays, as the record of how far the orders have come.
  if (outputs.front().first == last_id_) {
    if (outputs.size() == 1) return false;
    std::swap(outputs[0], outputs[1]);
  }
  std::error_code ignored;
  fs::remove_all(PathIn(kEnded, outputs.front().first), ignored);
  bytes -= outputs.front().second;
  ended_bytes_ -= outputs.front().second;
  --ended_count_;
  outputs.pop_front();
  if (outputs.empty()) ended_.erase(heaviest);
  return true;
}

}  // namespace fairshare
