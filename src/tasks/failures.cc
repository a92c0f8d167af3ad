#include "tasks/failures.h"

#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "base/ranges.h"

namespace fairshare {

int WorstOf(const Failures& failures) {
  const auto badness = [](int status) { return std::pair(WTERMSIG(status), WEXITSTATUS(status)); };
  return failures.empty() ? 0 : std::ranges::max(std::views::keys(failures), {}, badness);
}

void ReportFailures(const std::string& prefix, const Failures& failures) {
  for (const auto& [status, ranks] : failures) {
    RangeList list(ranks.size());
    for (const int rank : ranks) list.Add(rank);
    const char* const signal = WIFSIGNALED(status) ? sigdescr_np(WTERMSIG(status)) : nullptr;
    std::cerr << absl::StrCat(prefix, ranks.size() == 1 ? ": task " : ": tasks ", list.Text(), ": ",
                              WIFSIGNALED(status)
                                  ? std::string(signal == nullptr ? "Real-time signal" : signal)
                                  : absl::StrCat("Exited with exit code ", WEXITSTATUS(status)),
                              WCOREDUMP(status) ? " (core dumped)\n" : "\n");
  }
}

}  // namespace fairshare
