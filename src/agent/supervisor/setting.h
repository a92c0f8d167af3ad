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
  int64_t OutputGrowth() const { return OutputSize() - output_start_; }
  int error() const { return error_ >= 0 ? error_ : output_; }
  // The end of what the command has written to those files.
  std::string Tail() const;
  // A directory of the user's, which goes when the command ends. Empty if it cannot be made.
  const std::string& OwnDirectory();
  const std::string& script_path() const { return script_path_; }

 private:
  void EnterDirectory();
  void OpenOutput();
  int Open(const std::string& path) const;
  void WriteScript();
  void MakeOwnDirectory();

  const Launch& launch_;
  std::string refusal_;
  std::string note_;
  std::string scratch_;
  std::string output_path_;
  int output_ = -1;
  int error_ = -1;
  int64_t output_start_ = 0;
  int64_t error_start_ = 0;
  std::string own_directory_;
  std::string script_path_;
};

}  // namespace fairshare::supervisor
