// A command's two streams of output, on their way from pipes to the node's files.
//
// A file that may grow no further keeps its latest bytes. Older ones become a hole, so that no
// offset ever changes.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "agent/supervisor/protocol.h"

namespace fairshare::supervisor {

class Log {
 public:
  enum Stream : uint8_t { kOut, kErr };

  explicit Log(const Launch& launch);

  int source(Stream stream) const { return files_[stream].pipe[0]; }
  // The supervisor keeps it open too, so the source never hangs up.
  int sink(Stream stream) const { return files_[stream].pipe[1]; }

  // Returns false if both pipes were empty.
  bool Pump();
  // What cannot be written is dropped: a full disk must not stall the command.
  void Append(Stream stream, std::string_view bytes);
  // Notes the time, if there is new output. `own_size` is how much has gone to the user's own file.
  void Stamp(int64_t own_size);
  // The last bytes of both streams.
  const std::string& tail() const { return tail_; }

 private:
  struct File {
    std::array<int, 2> pipe = {-1, -1};
    int descriptor = -1;
    int64_t size = 0;
    int64_t hole = 0;
    int64_t checked_at = 0;  // Its size when the disk was last looked at.
    bool full = false;
  };

  void NoteTurn(Stream stream);
  void Trim(File& file) const;

  int64_t most_bytes_;
  std::array<File, 2> files_;
  Stream last_ = kOut;
  int turns_file_ = -1;
  int64_t turns_ = 0;
  int stamps_file_ = -1;
  int64_t stamped_ = 0;
  std::string tail_;
};

}  // namespace fairshare::supervisor
