#include "base/files.h"

#include <array>
#include <cerrno>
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

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> block{};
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
