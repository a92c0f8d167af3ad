// Whole files.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace fairshare {

// Refuses more than limits::kFileBytes, without reading the rest.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// Replaces the file in one step, durably, with one that only its owner can read.
absl::Status WritePrivateFile(const std::string& path, absl::string_view content);

// The directory itself is made private to its owner, if it has to be made.
absl::Status MakePrivateDirectory(const std::string& path);

// Renames, and syncs the directory so that the new name survives a loss of power.
absl::Status RenameDurably(const std::string& from, const std::string& to);

// Of this process's environment. "" if it is not set.
std::string Variable(const char* name);
std::string HomeDirectory();
bool Exists(const std::string& path);

// $`variable`, or else `below_home` in the home directory, as the XDG conventions have it. Then
// "fairshare" inside that.
std::string UserDirectory(const char* variable, absl::string_view below_home);

// Closes the descriptor when it goes.
class FileHandle {
 public:
  explicit FileHandle(int descriptor) : descriptor_(descriptor) {}
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;
  ~FileHandle();

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// "cannot <action> <path>: <what errno says>".
absl::Status FileError(absl::string_view action, const std::string& path);

}  // namespace fairshare
