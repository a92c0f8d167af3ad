#include "agent/workplace.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "agent/supervisor/protocol.h"
#include "api/client.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

namespace fs = std::filesystem;

constexpr const char* kRunning = "running";
constexpr const char* kEnded = "ended";
constexpr size_t kMostEnded = 100'000;

// Returns whether there is more.
bool ReadPiece(const std::string& path, int64_t offset, v1::LogPiece& piece) {
  const FileHandle file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // What the supervisor has dropped is a hole.
  const off_t start = lseek(file.get(), offset, SEEK_DATA);
  piece.set_offset(std::max<int64_t>(start, offset));
  if (start < 0) return false;
  const auto left = static_cast<size_t>(lseek(file.get(), 0, SEEK_END) - start);
  std::string& data = *piece.mutable_data();
  data.resize(std::min(left, limits::kLogPieceBytes));
  data.resize(std::max<ssize_t>(0, pread(file.get(), data.data(), data.size(), start)));
  // The hole may have grown over it meanwhile.
  if (lseek(file.get(), start, SEEK_DATA) != start) data.clear();
  return data.size() < left;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Workplace>> Workplace::Open(const std::string& path,
                                                           int64_t kept_log_bytes) {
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

absl::Status Workplace::Load() {
  ASSIGN_OR_RETURN(std::string boot, ReadFile("/proc/sys/kernel/random/boot_id"));
  absl::StripAsciiWhitespace(&boot);
  for (const uint64_t id : IdsIn(kEnded)) Keep(id);
  for (const uint64_t id : Running()) last_id_ = std::max(last_id_, id);
  const std::string noted = ReadFile(path_ + "/boot").value_or("");
  if (noted.starts_with(boot)) {
    boot_id_ = noted.substr(boot.size());
    return absl::OkStatus();
  }
  for (const uint64_t id : Running()) Retire(id);
  boot_id_ = UniqueKey();
  return WritePrivateFile(path_ + "/boot", boot + boot_id_);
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
  for (const char* const name : {supervisor::kStdoutFile, supervisor::kStderrFile}) {
    if (struct stat file{}; stat(absl::StrCat(PathIn(kEnded, id), "/", name).c_str(), &file) == 0)
      bytes += file.st_blocks * S_BLKSIZE;
  }
  ended_.emplace_back(id, bytes);
  ended_bytes_ += bytes;
  last_id_ = std::max(last_id_, id);
}

void Workplace::Retire(uint64_t id) {
  if (rename(DirectoryOf(id).c_str(), PathIn(kEnded, id).c_str()) != 0) return;
  Keep(id);
  while (ended_.size() > 1 && (ended_.size() > kMostEnded || ended_bytes_ > kept_log_bytes_)) {
    // The highest stays, as the record of how far the orders have come.
    if (ended_[0].first == last_id_) std::swap(ended_[0], ended_[1]);
    std::error_code ignored;
    fs::remove_all(PathIn(kEnded, ended_.front().first), ignored);
    ended_bytes_ -= ended_.front().second;
    ended_.pop_front();
  }
}

std::optional<v1::Logs> Workplace::ReadLogs(const v1::LogQuery& query) const {
  for (const char* const folder : {kRunning, kEnded}) {
    const fs::path directory = PathIn(folder, query.allocation_id());
    if (!Exists(directory)) continue;
    v1::Logs logs;
    const bool more = ReadPiece(directory / supervisor::kStdoutFile, query.stdout_offset(),
                                *logs.mutable_standard_output());
    logs.set_more(ReadPiece(directory / supervisor::kStderrFile, query.stderr_offset(),
                            *logs.mutable_standard_error()) ||
                  more);
    return logs;
  }
  return std::nullopt;
}

}  // namespace fairshare
