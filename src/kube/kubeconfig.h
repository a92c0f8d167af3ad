// Where the API server is, and how to be let in.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace fairshare::kube {

struct ApiAccess {
  std::string url;
  std::string proxy;
  bool skips_verifying = false;
  // PEM text.
  std::string authority;
  std::string certificate;
  std::string key;
  std::string token;
  std::string token_file;  // Read anew for each call, as the kubelet keeps replacing it.
};

// With no file it tries $KUBECONFIG, then the pod's service account, then ~/.kube/config.
absl::StatusOr<ApiAccess> FindApiAccess(std::string kubeconfig);

}  // namespace fairshare::kube
