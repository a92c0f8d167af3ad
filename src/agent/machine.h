// Finds out what this machine has.
#pragma once

#include "absl/status/statusor.h"
#include "agent/gpus.h"
#include "scheduler/model/specs.h"

namespace fairshare {

// Fills in the name, address, ports, CPUs, memory, disk and NVIDIA GPUs that `given` leaves out.
// The disk is that of `directory`.
NodeSpec DescribeMachine(NodeSpec given, const Gpus& gpus, const std::string& directory);

}  // namespace fairshare
