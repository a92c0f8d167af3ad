#include "auth/credential.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace fairshare {

std::string RoleName(v1::Role role) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(v1::Role_Name(role)),
                             {{"role_", ""}, {"_", "-"}});
}

bool RateBucket::Take(double cost, double per_second, absl::Time now) {
  constexpr absl::Duration kDepth = absl::Seconds(2);
  const std::lock_guard lock(mutex_);
  empty_at_ = std::max(empty_at_, now - kDepth);
  // It may go into debt, so that a call that costs more than it holds is still possible.
  if (empty_at_ > now) return false;
  empty_at_ += absl::Seconds(cost / per_second);
  return true;
}

void RateBucket::GiveBack(double cost, double per_second) {
  const std::lock_guard lock(mutex_);
  empty_at_ -= absl::Seconds(cost / per_second);
}

Credential::Credential(store::v1::Token stored)
    : stored_(std::move(stored)), revoked_(stored_.token().revoked()) {
  if (stored_.token().has_expires())
    expires_ = absl::UnixEpoch() + absl::Seconds(stored_.token().expires());
}

Credential::Credential(AppIdentity app, std::shared_ptr<CallBudget> allowance)
    : revoked_(false), app_(app), as_client_(std::move(allowance)) {}

store::v1::Token Credential::ToStored() const {
  store::v1::Token stored = stored_;
  stored.mutable_token()->set_revoked(revoked_);
  return stored;
}

absl::Status Credential::CheckValid(absl::Time now) const {
  if (revoked_) return absl::UnauthenticatedError("the token has been revoked");
  if (now >= expires_) return absl::UnauthenticatedError("the token has expired");
  return absl::OkStatus();
}

absl::Status Credential::CheckSpeaksFor(const std::string& node) const {
  const auto matches = [&](absl::string_view pattern) {
    return absl::ConsumeSuffix(&pattern, "*") ? absl::StartsWith(node, pattern) : node == pattern;
  };
  if (role() == v1::ROLE_ADMIN || std::ranges::any_of(stored_.token().nodes(), matches))
    return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the token ", Quoted(name()), " does not speak for node ", Quoted(node)));
}

}  // namespace fairshare
