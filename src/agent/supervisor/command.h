// Turns a process that has just been forked into the user's command.
#pragma once

#include "agent/supervisor/protocol.h"

namespace fairshare::supervisor {

// Standard output and error must already lead to the logs, where any failure is reported.
[[noreturn]] void BecomeCommand(const Launch& launch);

}  // namespace fairshare::supervisor
