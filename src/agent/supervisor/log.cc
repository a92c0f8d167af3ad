#include "agent/supervisor/log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <tuple>
#include <utility>

namespace fairshare::supervisor {
namespace {

constexpr int64_t kHoleStep = 1 << 16;
constexpr int64_t kKeptWhenShort = int64_t{64} << 20;
constexpr int64_t kBetweenChecks = int64_t{8} << 20;
constexpr int64_t kMostTurns = 1'000'000;

int OpenForAppending(const char* name) {
  return openat(kDirectoryDescriptor, name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                S_IRUSR | S_IWUSR);
}

bool IsShortOfSpace() {
  struct statvfs disk{};
  return fstatvfs(kDirectoryDescriptor, &disk) == 0 && disk.f_bavail < disk.f_blocks / 10;
}

}  // namespace

Log::Log(const Launch& launch) : most_bytes_(launch.most_log_bytes) {
  for (File& file : files_) {
    if (pipe2(file.pipe.data(), O_CLOEXEC) == 0) fcntl(file.pipe[0], F_SETFL, O_NONBLOCK);
    // Or the command could not open /dev/stdout.
    std::ignore = fchown(file.pipe[1], launch.user, launch.group);
  }
}

bool Log::Pump() {
  std::array<char, 1 << 16> bytes;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  bool any = false;
  for (const Stream stream : {kOut, kErr}) {
    const ssize_t size = read(source(stream), bytes.data(), bytes.size());
    if (size > 0) Append(stream, {bytes.data(), static_cast<size_t>(size)});
    any |= size > 0;
  }
  return any;
}

void Log::NoteTurn(Stream stream) {
  const std::array sizes = {files_[kOut].size, files_[kErr].size};
  if (std::exchange(last_, stream) == stream || sizes[0] + sizes[1] == 0 || ++turns_ > kMostTurns)
    return;
  if (turns_file_ < 0) turns_file_ = OpenForAppending(kTurnsFile);
  std::ignore = write(turns_file_, sizes.data(), sizeof sizes);
}

void Log::Append(Stream stream, std::string_view bytes) {
  tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), kTailBytes));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kTailBytes));
  File& file = files_[stream];
  if (file.full) return;
  NoteTurn(stream);
  if (file.descriptor < 0)
    file.descriptor = OpenForAppending(stream == kOut ? kStdoutFile : kStderrFile);
  file.size += std::max<ssize_t>(0, write(file.descriptor, bytes.data(), bytes.size()));
  Trim(file);
}

void Log::Stamp(int64_t own_size) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const std::array<int64_t, 3> stamp = {std::max(own_size, files_[kOut].size), files_[kErr].size,
                                        now.tv_sec * 1000 + now.tv_nsec / 1'000'000};
  if (stamped_ == stamp[0] + stamp[1]) return;
  stamped_ = stamp[0] + stamp[1];
  if (stamps_file_ < 0) stamps_file_ = OpenForAppending(kStampsFile);
  std::ignore = write(stamps_file_, stamp.data(), sizeof stamp);
}

void Log::Trim(File& file) const {
  if (most_bytes_ == 0) {
    if (file.size < file.checked_at + kBetweenChecks) return;
    file.checked_at = file.size;
    if (!IsShortOfSpace()) return;
  }
  const int64_t old =
      (file.size - (most_bytes_ == 0 ? kKeptWhenShort : most_bytes_)) / kHoleStep * kHoleStep;
  if (old <= file.hole) return;
  // Where holes cannot be made, the first bytes are kept instead.
  file.full = fallocate(file.descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, file.hole,
                        old - file.hole) != 0;
  file.hole = old;
}

}  // namespace fairshare::supervisor
