// Decides as whom a command runs, and with what environment.
#pragma once

#include "absl/status/statusor.h"
#include "agent/gpus.h"
#include "agent/options.h"
#include "agent/supervisor/protocol.h"
#include "fairshare/v1/node_service.pb.h"

namespace fairshare {

using Variables = std::map<std::string, std::string>;

// Refuses options under which no command of an admin could run.
absl::Status CheckRunAs(const AgentOptions& options);

// Rounded up, as 0 would mean none.
int64_t LimitInMilliseconds(double seconds);

// Makes it the tasks of that step.
void AddStep(const v1::Step& step, supervisor::Launch& launch);

// `way_to_daemon` are the variables by which a command finds the daemon. A failure is a refusal.
absl::StatusOr<supervisor::Launch> LaunchFor(const v1::StartOrder& order,
                                             const AgentOptions& options, const Gpus& gpus,
                                             const Variables& way_to_daemon);

}  // namespace fairshare
