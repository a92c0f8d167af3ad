#include "agent/log_reader.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "agent/owner.h"
#include "agent/supervisor/protocol.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"

namespace fairshare {
namespace {

using Sizes = std::array<int64_t, 2>;  // Of standard output and standard error.

// Returns whether there is more.
bool ReadRange(int file, int64_t from, int64_t end, std::string& data) {
  data.resize(std::clamp<int64_t>(end - from, 0, limits::kLogPieceBytes));
  data.resize(std::max<ssize_t>(0, pread(file, data.data(), data.size(), from)));
  return !data.empty() && from + std::ssize(data) < end;
}

bool ReadPiece(int directory, const char* name, int64_t offset, v1::LogPiece& piece) {
  const FileHandle file(openat(directory, name, O_RDONLY | O_CLOEXEC));
  // What the supervisor has dropped is a hole.
  const off_t start = lseek(file.get(), offset, SEEK_DATA);
  piece.set_offset(std::max<int64_t>(start, offset));
  if (start < 0) return false;
  const bool more =
      ReadRange(file.get(), start, lseek(file.get(), 0, SEEK_END), *piece.mutable_data());
  // The hole may have grown over it meanwhile.
  if (lseek(file.get(), start, SEEK_DATA) == start) return more;
  piece.clear_data();
  return true;
}

// Root must not follow a user's path, and on NFS could not. The C library's setgroups would change
// every thread.
int OpenAs(const Owner& owner, const std::string& path) {
  constexpr int kFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  if (owner.user < 0) return open(path.c_str(), kFlags);
  const std::vector<gid_t> groups(owner.groups.begin(), owner.groups.end());
  if (syscall(SYS_setgroups, groups.size(), groups.data()) != 0) return -1;
  setfsgid(owner.group);
  setfsuid(owner.user);
  const int file = setfsuid(owner.user) == owner.user ? open(path.c_str(), kFlags) : -1;
  setfsuid(geteuid());
  setfsgid(getegid());
  return file;
}

// Returns whether there is more.
bool ReadOwnFile(int directory, const Owner& owner, const std::string& noted, int64_t offset,
                 v1::Logs& logs) {
  const std::vector<std::string> parts = absl::StrSplit(noted, absl::MaxSplits(' ', 2));
  ino_t inode = 0;
  int64_t start = 0;
  logs.mutable_standard_output()->set_offset(offset);
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[0], &inode) ||
      !absl::SimpleAtoi(parts[1], &start))
    return false;
  const int64_t end = supervisor::ReadResult(directory).value_or(supervisor::Result()).output_end;
  if (end == start) return false;
  logs.set_file(IsUtf8(parts[2]) ? parts[2] : Printable(parts[2]));
  const FileHandle file(OpenAs(owner, parts[2]));
  struct stat about{};
  if (fstat(file.get(), &about) != 0 || !S_ISREG(about.st_mode) || about.st_ino != inode) {
    logs.set_file_is_gone(true);
    return false;
  }
  return offset < about.st_size &&
         ReadRange(file.get(), start + offset, end < 0 ? about.st_size : end,
                   *logs.mutable_standard_output()->mutable_data());
}

// Where one piece ends before its turn does, the other is cut there too.
void AddTurns(int directory, v1::Logs& logs) {
  constexpr int kMostTurns = 10'000;
  const FileHandle file(openat(directory, supervisor::kTurnsFile, O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) return;
  const auto turn_at = [&](int64_t place) {
    Sizes sizes{};
    std::ignore = pread(file.get(), sizes.data(), sizeof sizes, place * int64_t{sizeof sizes});
    return sizes;
  };
  const std::array pieces = {logs.mutable_standard_output(), logs.mutable_standard_error()};
  Sizes at = {pieces[0]->offset(), pieces[1]->offset()};
  const auto places =
      std::views::iota(int64_t{0}, lseek(file.get(), 0, SEEK_END) / int64_t{sizeof at});
  auto place = std::ranges::partition_point(
      places, [&](int64_t one) { return turn_at(one)[0] <= at[0] && turn_at(one)[1] <= at[1]; });
  bool is_cut = false;
  for (; place != places.end() && !is_cut; ++place) {
    const Sizes turn = turn_at(*place);
    for (const size_t stream : {0, 1}) {
      const int64_t end = pieces[stream]->offset() + std::ssize(pieces[stream]->data());
      logs.add_turns(std::clamp(turn[stream], at[stream], end) - at[stream]);
      at[stream] += *logs.turns().rbegin();
      is_cut |= turn[stream] > end || logs.turns_size() >= kMostTurns;
    }
  }
  if (!is_cut) return;
  for (const size_t stream : {0, 1})
    pieces[stream]->mutable_data()->resize(at[stream] - pieces[stream]->offset());
  logs.set_more(true);
}

}  // namespace

std::optional<v1::Logs> ReadLogs(const std::string& directory, const v1::LogQuery& query) {
  const FileHandle folder(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() < 0) return std::nullopt;
  v1::Logs logs;
  bool more = false;
  if (const std::string noted = supervisor::ReadLink(folder.get(), supervisor::kOutputLink);
      noted.empty()) {
    more = ReadPiece(folder.get(), supervisor::kStdoutFile, query.stdout_offset(),
                     *logs.mutable_standard_output());
  } else if (const std::optional<Owner> owner = Owner::Read(directory)) {
    more = ReadOwnFile(folder.get(), *owner, noted, query.stdout_offset(), logs);
  } else {
    return std::nullopt;
  }
  logs.set_more(ReadPiece(folder.get(), supervisor::kStderrFile, query.stderr_offset(),
                          *logs.mutable_standard_error()) ||
                more);
  AddTurns(folder.get(), logs);
  return logs;
}

}  // namespace fairshare
