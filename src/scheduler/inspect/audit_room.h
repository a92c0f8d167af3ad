// The part of the audit that checks claims, notices and the nodes' heavy resources.
#pragma once

#include "scheduler/inspect/findings.h"
#include "scheduler/state.h"

namespace fairshare {
void AuditRoom(const State& state, Findings& findings);

}  // namespace fairshare
