#pragma once

#include "api/caller.h"
#include "api/queries.h"
#include "auth/credential.h"
#include "auth/token_table.h"

namespace fairshare {

// A read-only token is nobody's, whatever its name.
inline Viewer ViewerOf(const Credential& caller) {
  return {caller.role() == v1::ROLE_READ_ONLY ? "" : caller.name(), caller.ActsForOthers()};
}

// On the loop.
inline void DescribeCaller(Scheduler& scheduler, const TokenTable& tokens, const Credential& caller,
                           v1::GetCallerResponse& response) {
  const v1::Token token = caller.ToStored().token();
  response.set_name(token.name());
  response.set_role(RoleName(token.role()));
  if (token.has_expires()) response.set_expires(token.expires());
  response.set_vouched_by(token.vouched_by());
  if (token.role() == v1::ROLE_READ_ONLY) return;
  const AppSpec app{.settings = {.user = token.name(), .groups = tokens.GroupsOf(caller)},
                    .ignores_access_lists = token.role() == v1::ROLE_ADMIN};
  response.mutable_groups()->Assign(app.settings.groups.begin(), app.settings.groups.end());
  DescribeQueuesFor(scheduler, app, !caller.is_vouched_for(), response);
}

}  // namespace fairshare
