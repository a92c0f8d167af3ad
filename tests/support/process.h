// Runs the real binary, and other programs, for end-to-end tests.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace fairshare {

// A fresh directory that goes with the object.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  std::string PathOf(const std::string& name) const { return path_ / name; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& text) const;

 private:
  std::filesystem::path path_;
};

struct Outcome {
  int status = 0;  // The exit status, or 128 + the signal.
  std::string out;
  std::string err;
};

// It is killed if it is still running when the object goes.
class Process {
 public:
  // The child gets PATH and `environment` ("NAME=value"), and nothing else.
  explicit Process(const std::vector<std::string>& arguments,
                   const std::vector<std::string>& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Blocks until standard error has a line with `marker`, and returns the rest of that line.
  // Returns "" if the process ends first.
  std::string AwaitLog(const std::string& marker);
  pid_t id() const { return pid_; }
  void Signal(int signal) const;
  Outcome Wait();

 private:
  bool ReadSome(int patience_millis = -1);

  pid_t pid_ = -1;
  int out_ = -1;
  int err_ = -1;
  size_t searched_ = 0;
  Outcome outcome_;
};

}  // namespace fairshare
