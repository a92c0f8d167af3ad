// The flags of an agent, which `dev` has too.
#pragma once

#include "agent/options.h"
#include "cli/command.h"

namespace fairshare {

// Those that describe the node.
void AddNodeFlags(CliCommand& command, AgentOptions& options);

}  // namespace fairshare
