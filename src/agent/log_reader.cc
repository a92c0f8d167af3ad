#include "agent/log_reader.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "agent/owner.h"
#include "agent/supervisor/protocol.h"
#include "base/duration.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"

namespace fairshare {
namespace {

using Sizes = std::array<int64_t, 2>;  // Of standard output and standard error.

// Where the last so many lines of [from, end) begin. It looks no further back than a limit.
int64_t StartOfTail(int file, int64_t from, int64_t end, int lines) {
  constexpr int64_t kLongestTail = int64_t{64} << 20;
  if (lines == 0) return from;
  from = std::max(from, end - kLongestTail);
  std::string piece;
  // The last byte ends a line, whatever it is.
  for (int64_t until = end - 1; until > from; until -= std::ssize(piece)) {
    piece.resize(std::min<int64_t>(until - from, limits::kLogPieceBytes));
    if (pread(file, piece.data(), piece.size(), until - std::ssize(piece)) != std::ssize(piece))
      break;
    for (int64_t at = std::ssize(piece); at > 0; --at) {
      if (piece[at - 1] == '\n' && --lines == 0) return until - std::ssize(piece) + at;
    }
  }
  return from;
}

// Returns whether there is more.
bool ReadRange(int file, int64_t from, int64_t end, std::string& data) {
  data.resize(std::clamp<int64_t>(end - from, 0, limits::kLogPieceBytes));
  data.resize(std::max<ssize_t>(0, pread(file, data.data(), data.size(), from)));
  return !data.empty() && from + std::ssize(data) < end;
}

bool ReadPiece(int directory, const char* name, int64_t offset, int tail_lines,
               v1::LogPiece& piece) {
  const FileHandle file(openat(directory, name, O_RDONLY | O_CLOEXEC));
  offset = StartOfTail(file.get(), offset, lseek(file.get(), 0, SEEK_END), tail_lines);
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
                 int tail_lines, v1::Logs& logs) {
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
  if (offset >= about.st_size) return false;
  const int64_t last = end < 0 ? about.st_size : end;
  const int64_t first = StartOfTail(file.get(), start + offset, last, tail_lines);
  logs.mutable_standard_output()->set_offset(first - start);
  return ReadRange(file.get(), first, last, *logs.mutable_standard_output()->mutable_data());
}

// What is newer than the last stamp was written just now, or just before the command ended.
void AddStamps(int directory, v1::Logs& logs) {
  using Stamp = std::array<int64_t, 3>;
  const auto end_of = [](const v1::LogPiece& piece) {
    return piece.offset() + std::ssize(piece.data());
  };
  const auto add = [&](int64_t out, int64_t error, absl::Time time) {
    v1::LogStamp& stamp = *logs.add_stamps();
    stamp.set_stdout_offset(out);
    stamp.set_stderr_offset(error);
    stamp.set_time(UnixSeconds(time));
  };
  const FileHandle file(openat(directory, supervisor::kStampsFile, O_RDONLY | O_CLOEXEC));
  const std::string bytes = supervisor::ContentOf(file.get());
  Stamp last{};
  for (size_t at = 0; at + sizeof(Stamp) <= bytes.size(); at += sizeof(Stamp)) {
    Stamp stamp{};
    std::memcpy(stamp.data(), &bytes[at], sizeof stamp);
    const auto covers = [&](size_t stream, const v1::LogPiece& piece) {
      return stamp[stream] > std::max(last[stream], piece.offset()) && last[stream] < end_of(piece);
    };
    if (covers(0, logs.standard_output()) || covers(1, logs.standard_error()))
      add(stamp[0], stamp[1], absl::FromUnixMillis(stamp[2]));
    last = stamp;
  }
  struct stat ended{};
  const bool has_ended =
      fstatat(directory, supervisor::kExitLink, &ended, AT_SYMLINK_NOFOLLOW) == 0;
  add(end_of(logs.standard_output()), end_of(logs.standard_error()),
      has_ended ? absl::TimeFromTimespec(ended.st_mtim) : absl::Now());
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
                     query.tail_lines(), *logs.mutable_standard_output());
  } else if (const std::optional<Owner> owner = Owner::Read(directory)) {
    more =
        ReadOwnFile(folder.get(), *owner, noted, query.stdout_offset(), query.tail_lines(), logs);
  } else {
    return std::nullopt;
  }
  logs.set_more(ReadPiece(folder.get(), supervisor::kStderrFile, query.stderr_offset(),
                          query.tail_lines(), *logs.mutable_standard_error()) ||
                more);
  AddTurns(folder.get(), logs);
  if (query.stamps()) AddStamps(folder.get(), logs);
  return logs;
}

}  // namespace fairshare
