// The part of the audit that checks holds, notices and the nodes' heavy resources.
#pragma once

#include "scheduler/inspect/core_view.h"
#include "scheduler/inspect/findings.h"

namespace fairshare {
void AuditRoom(const CoreView& view, Findings& findings);

}  // namespace fairshare
