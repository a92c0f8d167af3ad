#include "limits/trial.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"

namespace fairshare::trials {
namespace {

// Processor time, so that a busy machine fails nothing. They catch a hang or a blow-up, not a
// slowdown.
constexpr rlim_t kSecondsInAll = 300;
constexpr double kSecondsToRefuse = 30;

double last_call_seconds = -1;  // Unless the attempt has used AtOnce.

void ApplyCaps([[maybe_unused]] const Bound& bound) {
  const rlimit time{kSecondsInAll, kSecondsInAll};
  setrlimit(RLIMIT_CPU, &time);
  // The sanitizer reserves terabytes.
#ifndef __SANITIZE_ADDRESS__
  const rlim_t bytes = rlim_t{bound.large ? 6U : 1U} << 30;
  const rlimit memory{bytes, bytes};
  setrlimit(RLIMIT_DATA, &memory);
#endif
}

absl::Status Try(const Bound& bound) {
  ApplyCaps(bound);
  RETURN_IF_ERROR(Within("at the bound", bound.attempt(bound.most)));
  last_call_seconds = -1;
  const absl::Status above = bound.attempt(bound.most + 1);
  if (above.ok() || !absl::StrContains(above.message(), bound.message))
    return Invalid("above the bound it got ", above.ToString(), ", not: ", bound.message);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  absl::PrintF(
      "%s: %s%d MiB at most\n", testing::UnitTest::GetInstance()->current_test_info()->name(),
      last_call_seconds < 0 ? "" : absl::StrFormat("refused in %.3f s; ", last_call_seconds),
      usage.ru_maxrss >> 10);
  return last_call_seconds <= kSecondsToRefuse ? absl::OkStatus() : Invalid("that is not at once");
}

[[noreturn]] void ExitWith(const absl::Status& status) {
  absl::FPrintF(stderr, "%s\n", status.ToString());
  std::ignore = std::fflush(stdout);
  _exit(status.ok() ? 0 : 1);
}

}  // namespace

std::vector<Bound> Chosen(std::vector<Bound> bounds) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started yet.
  if (std::getenv("LARGE_LIMITS") == nullptr) std::erase_if(bounds, std::mem_fn(&Bound::large));
  return bounds;
}

absl::Status AtOnce(const std::function<absl::Status()>& call) {
  const std::clock_t start = std::clock();
  absl::Status status = call();
  last_call_seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  return status;
}

TEST_P(Limit, HoldsAtItsBound) {
  EXPECT_EXIT(ExitWith(Try(GetParam())), testing::ExitedWithCode(0), "");
}

}  // namespace fairshare::trials
