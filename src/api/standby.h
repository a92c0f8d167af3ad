// How a standby sends callers on. The wording is part of the API: docs/failover.md gives it.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace fairshare {

inline constexpr absl::string_view kStandby = "the daemon is a standby";
inline constexpr absl::string_view kLeaderIsAt = "; the leader is at ";

// `leader` is empty if there is none just now.
inline absl::Status StandingBy(absl::string_view leader) {
  return absl::UnavailableError(leader.empty() ? absl::StrCat(kStandby, ", and no leader is ready")
                                               : absl::StrCat(kStandby, kLeaderIsAt, leader));
}

inline absl::Status CannotLead() {
  return absl::UnavailableError(
      absl::StrCat(kStandby, ", and cannot use its store in etcd; its log says why"));
}

inline bool IsStandby(const absl::Status& status) {
  return absl::IsUnavailable(status) && absl::StartsWith(status.message(), kStandby);
}

// Empty if it names none.
inline std::string LeaderNamedBy(const absl::Status& status) {
  absl::string_view rest = status.message();
  const bool named =
      absl::ConsumePrefix(&rest, kStandby) && absl::ConsumePrefix(&rest, kLeaderIsAt);
  return std::string(named ? rest : "");
}

}  // namespace fairshare
