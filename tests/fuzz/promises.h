// What must hold whatever the input was.
#pragma once

#include <functional>

#include "base/status.h"
#include "scheduler/scheduler.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace fairshare::fuzz {

// A run with more is cut short, as it would teach the fuzzer nothing for its time.
inline constexpr int64_t kMostAllocations = 300;

template <typename... Pieces>
absl::Status Promise(bool kept, const Pieces&... what_went_wrong) {
  return kept ? absl::OkStatus() : absl::InternalError(absl::StrCat(what_went_wrong...));
}

// It is lines of text that are safe to print.
absl::Status CheckPrintable(absl::string_view text);
// If it is a refusal, it says why and is safe to print.
absl::Status CheckRefusal(const absl::Status& status);
// Its numbers are finite, and a client can parse it.
absl::Status CheckAnswer(const google::protobuf::Message& answer);

absl::Status CheckAudit(const CoreView& view);
bool IsLarge(const CoreView& view);
// Schedules until nothing more fits or the core is large, and fails if that never happens.
// `each_step` sees the changes.
absl::Status Settle(Scheduler& core, const std::function<absl::Status()>& each_step);
// Puts every query to the core, about everything that it has.
absl::Status AskEverything(const CoreView& view);
// Ends all apps and nodes, after which nothing may be charged to anybody.
absl::Status CheckWindsDown(Scheduler& core);

}  // namespace fairshare::fuzz
