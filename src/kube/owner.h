// Whose a pod is: the app that it belongs to, and its gang. Several schedulers' labels can say so.
#pragma once

#include <cstdint>
#include <string>

#include "kube/json.h"

namespace fairshare::kube {

struct Owner {
  std::string key;  // Equal for the pods of one app.
  std::string name;
  std::string queue;
  int32_t priority = 0;
};

struct Membership {
  bool is_member = false;
  // It makes the rest of its app, so it cannot wait for that.
  bool is_driver = false;
  int64_t size = 0;       // Of its gang, if the pod says.
  std::string pod_group;  // The name of the PodGroup that says it otherwise.
};

Owner OwnerOf(const Json& pod);
Membership MembershipOf(const Json& pod);

}  // namespace fairshare::kube
