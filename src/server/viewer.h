#pragma once

#include "api/queries.h"
#include "auth/credential.h"

namespace fairshare {

// A read-only token is nobody's, whatever its name.
inline Viewer ViewerOf(const Credential& caller) {
  return {caller.role() == v1::ROLE_READ_ONLY ? "" : caller.name(), caller.ActsForOthers()};
}

}  // namespace fairshare
