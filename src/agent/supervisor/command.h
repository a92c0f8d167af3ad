// Turns a process that has just been forked into the user's command.
#pragma once

#include <span>

#include "agent/supervisor/protocol.h"

namespace fairshare::supervisor {

// Standard output and error must already lead to where any failure is reported. It is also left in
// `complaint`, which may be memory that is shared with the parent.
[[noreturn]] void BecomeCommand(const Launch& launch, std::span<char> complaint);

}  // namespace fairshare::supervisor
