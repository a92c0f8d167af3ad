// Schedules a Kubernetes cluster's pods through the daemon. docs/kubernetes.md says what it does.
#pragma once

#include <atomic>

#include "api/client.h"
#include "kube/kubeconfig.h"

namespace fairshare::kube {

struct AdapterState {
  std::atomic<bool> must_stop = false;
  // It follows both the API server and the daemon.
  std::atomic<bool> is_ready = false;
};

// It outlasts the absence of either, and returns only when told to or if its token will not do.
absl::Status RunAdapter(ApiAccess access, const std::vector<std::string>& scheduler_names,
                        const Client& daemon, AdapterState& state);

}  // namespace fairshare::kube
