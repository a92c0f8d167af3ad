// Whose a pod is: the app that it belongs to, and its gang. Several schedulers' labels can say so.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "kube/json.h"

namespace fairshare::kube {

struct Owner {
  std::string key;  // Equal for the pods of one app.
  std::string name;
  std::string queue;
  int32_t priority = 0;
};

inline constexpr const char* kAnyRole = "";

struct Membership {
  bool is_member = false;
  // It makes the rest of its app, so it cannot wait for that.
  bool is_driver = false;
  std::string role;  // Its task group, if its gang has such.
  // How many of each role its gang needs, if the pod says.
  std::map<std::string, int64_t> needs;
  std::string controller;  // The uid of what made it.
  std::string pod_group;   // The name of the PodGroup that says it otherwise.
};

Owner OwnerOf(const Json& pod);
Membership MembershipOf(const Json& pod);

}  // namespace fairshare::kube
