// One stream of a command's output, on its way from a pipe to a file.
//
// The file keeps only the latest bytes. Older ones become a hole, so that no offset ever changes.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <string_view>
#include <tuple>

#include "agent/supervisor/protocol.h"

namespace fairshare::supervisor {

class Log {
 public:
  Log(const char* name, const Launch& launch) : name_(name), most_bytes_(launch.most_log_bytes) {
    if (pipe2(pipe_.data(), O_CLOEXEC) == 0) fcntl(source(), F_SETFL, O_NONBLOCK);
    // Or the command could not open /dev/stdout.
    std::ignore = fchown(sink(), launch.user, launch.group);
  }

  int source() const { return pipe_[0]; }
  // The supervisor keeps it open too, so the source never hangs up.
  int sink() const { return pipe_[1]; }

  // Returns false if the pipe was empty.
  bool Pump() {
    std::array<char, 1 << 16> bytes;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const ssize_t size = read(source(), bytes.data(), bytes.size());
    if (size > 0) Append({bytes.data(), static_cast<size_t>(size)});
    return size > 0;
  }

  // What cannot be written is dropped: a full disk must not stall the command.
  void Append(std::string_view bytes) {
    constexpr int64_t kHoleStep = 1 << 16;
    if (full_) return;
    if (file_ < 0)
      file_ = openat(kDirectoryDescriptor, name_, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                     S_IRUSR | S_IWUSR);
    size_ += std::max<ssize_t>(0, write(file_, bytes.data(), bytes.size()));
    const int64_t old = (size_ - most_bytes_) / kHoleStep * kHoleStep;
    if (old <= hole_) return;
    // Where holes cannot be made, the first bytes are kept instead.
    full_ = fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole_, old - hole_) != 0;
    hole_ = old;
  }

 private:
  const char* name_;
  int64_t most_bytes_;
  std::array<int, 2> pipe_ = {-1, -1};
  int file_ = -1;
  int64_t size_ = 0;
  int64_t hole_ = 0;
  bool full_ = false;
};

}  // namespace fairshare::supervisor
