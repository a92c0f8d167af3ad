// Early returns for absl::Status, and builders that format the message in place.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                                           \
  do {                                                                        \
    if (absl::Status returned_status = (expression); !returned_status.ok()) { \
      return returned_status;                                                 \
    }                                                                         \
  } while (false)

#define FAIRSHARE_JOIN_EXPANDED(a, b) a##b
#define FAIRSHARE_JOIN(a, b) FAIRSHARE_JOIN_EXPANDED(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)             \
  auto FAIRSHARE_JOIN(result_, __LINE__) = (expression); \
  if (!FAIRSHARE_JOIN(result_, __LINE__).ok()) {         \
    return FAIRSHARE_JOIN(result_, __LINE__).status();   \
  }                                                      \
  target = *std::move(FAIRSHARE_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

namespace fairshare {

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

template <typename... Pieces>
absl::Status NotFound(const Pieces&... pieces) {
  return absl::NotFoundError(absl::StrCat(pieces...));
}

template <typename... Pieces>
absl::Status WrongState(const Pieces&... pieces) {
  return absl::FailedPreconditionError(absl::StrCat(pieces...));
}

template <typename... Pieces>
absl::Status Exhausted(const Pieces&... pieces) {
  return absl::ResourceExhaustedError(absl::StrCat(pieces...));
}

// The payload of a refusal that will soon pass, unlike one at a limit. It crosses gRPC as a detail.
inline constexpr absl::string_view kRetryInfo = "type.googleapis.com/google.rpc.RetryInfo";

template <typename... Pieces>
absl::Status TooBusy(const Pieces&... pieces) {
  absl::Status status = Exhausted(pieces..., "; try again shortly");
  status.SetPayload(kRetryInfo, absl::Cord());
  return status;
}

inline bool IsTooBusy(const absl::Status& status) {
  return absl::IsResourceExhausted(status) && status.GetPayload(kRetryInfo).has_value();
}

// Puts `where` before the message of a failure.
inline absl::Status Within(absl::string_view where, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status placed(status.code(), absl::StrCat(where, ": ", status.message()));
  status.ForEachPayload(
      [&](absl::string_view type, const absl::Cord& value) { placed.SetPayload(type, value); });
  return placed;
}

}  // namespace fairshare
