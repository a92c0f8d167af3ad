// Keeps a node from heeding a leader that has been replaced, across restarts of its agent too.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"

namespace fairshare {

class TermGuard {
 public:
  // The highest term so far is kept in the file at `path`.
  explicit TermGuard(std::string path);

  // Call before heeding anything in an answer. A daemon with no standbys has term 0, which passes.
  absl::Status Admit(uint64_t term);

 private:
  std::string path_;
  uint64_t highest_ = 0;
};

}  // namespace fairshare
