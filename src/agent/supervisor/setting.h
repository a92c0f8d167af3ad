// Where a command runs, and the user's own file for its output. Both are reached with the user's
// rights.
#pragma once

#include <string>

#include "agent/supervisor/protocol.h"

namespace fairshare::supervisor {

class Setting {
 public:
  // This process enters the directory, and its children inherit that.
  explicit Setting(const Launch& launch);
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  // Removes what it made and stayed empty.
  ~Setting();

  // Why the command cannot run here, or "".
  const std::string& refusal() const { return refusal_; }
  // Why there is no default file, or "".
  const std::string& note() const { return note_; }
  // -1 if there is none, as is its size.
  int output() const { return output_; }
  int64_t OutputSize() const;

 private:
  void EnterDirectory();
  void OpenOutput();

  const Launch& launch_;
  std::string refusal_;
  std::string note_;
  std::string scratch_;
  std::string output_path_;
  int output_ = -1;
};

}  // namespace fairshare::supervisor
