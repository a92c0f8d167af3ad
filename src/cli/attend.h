// What `run` and `attach` do once there is an app: show its output, and return its status.
#pragma once

#include "api/client.h"
#include "cli/lasting.h"

namespace fairshare {

// SIGINT and SIGTERM cancel the app. A hangup, or a dropped connection, leaves it running.
absl::Status Attend(const Signals& signals, Client& client, const v1::App& app, bool shows_own_file,
                    v1::Input input);

// This process's two streams lead to one terminal, file or pipe.
bool StreamsAreOne();
// Its standard input is open, and is not /dev/null.
bool HasInput();

}  // namespace fairshare
