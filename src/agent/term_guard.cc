#include "agent/term_guard.h"

#include "absl/strings/numbers.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

TermGuard::TermGuard(std::string path) : path_(std::move(path)) {
  if (!absl::SimpleAtoi(ReadFile(path_).value_or(""), &highest_)) highest_ = 0;
}

absl::Status TermGuard::Admit(uint64_t term) {
  if (term == 0 || term == highest_) return absl::OkStatus();
  if (term < highest_) {
    return absl::AbortedError(absl::StrCat("the daemon leads in term ", term, ", but ",
                                           Printable(path_), " has the later term ", highest_,
                                           ", so its orders are refused"));
  }
  highest_ = term;
  // A full disk must not keep the node from its leader.
  WritePrivateFile(path_, absl::StrCat(term, "\n")).IgnoreError();
  return absl::OkStatus();
}

}  // namespace fairshare
