// ReadLogs: finds the node that has the output, in the core or in history, and asks it.
#pragma once

#include "server/heartbeats.h"
#include "server/unary.h"

namespace fairshare {

UnaryReactor* StartReadingLogs(Entrance entrance, Heartbeats& heartbeats, Context& context,
                               const v1::ReadLogsRequest& request, v1::ReadLogsResponse& response);

}  // namespace fairshare
