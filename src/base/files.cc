#include "base/files.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

absl::Status FileError(absl::string_view action, const std::string& path) {
  return WrongState("cannot ", action, " ", Printable(path), ": ",
                    std::generic_category().message(errno));
}

FileHandle::~FileHandle() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

absl::Status RenameDurably(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) return FileError("write", to);
  const FileHandle directory(
      open(std::filesystem::absolute(to).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  return fsync(directory.get()) == 0 ? absl::OkStatus() : FileError("sync", to);
}

absl::Status WritePrivateFile(const std::string& path, absl::string_view content) {
  std::string draft = path + ".XXXXXX";
  const FileHandle file(mkostemp(draft.data(), O_CLOEXEC));
  if (file.get() < 0) return FileError("write", path);
  const bool written = write(file.get(), content.data(), content.size()) == std::ssize(content) &&
                       fsync(file.get()) == 0;
  absl::Status status = written ? RenameDurably(draft, path) : FileError("write", path);
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

absl::Status MakePrivateDirectory(const std::string& path) {
  std::error_code error;
  if (std::filesystem::create_directories(path, error))
    std::filesystem::permissions(path, std::filesystem::perms::owner_all, error);
  if (error)
    return WrongState("cannot make the directory ", Printable(path), ": ", error.message());
  return absl::OkStatus();
}

// NOLINTBEGIN(concurrency-mt-unsafe): nothing here changes the environment or looks up accounts
// twice at once.
std::string Variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value == nullptr ? "" : value;
}

std::string HomeDirectory() {
  if (const char* const home = std::getenv("HOME")) return home;
  const passwd* const account = getpwuid(geteuid());
  return account != nullptr ? account->pw_dir : "";
}

std::string UserDirectory(const char* variable, absl::string_view below_home) {
  const char* const chosen = std::getenv(variable);
  if (chosen != nullptr && *chosen == '/') return absl::StrCat(chosen, "/fairshare");
  return absl::StrCat(HomeDirectory(), "/", below_home, "/fairshare");
}
// NOLINTEND(concurrency-mt-unsafe)

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, BUFSIZ> block{};
  while (file.good()) {
    text.append(block.data(), file.read(block.data(), block.size()).gcount());
    if (text.size() > limits::kFileBytes) {
      return Invalid(Printable(path), " is larger than the limit of ", limits::kFileBytes >> 20,
                     " MiB");
    }
  }
  if (!file.eof()) return FileError("read", path);
  return text;
}

}  // namespace fairshare
