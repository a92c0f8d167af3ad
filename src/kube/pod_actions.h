// All that is done to pods through the API server. The outcomes show in the mirror.
#pragma once

#include <functional>
#include <memory>

#include "kube/api_server.h"
#include "kube/mirror.h"

namespace fairshare::kube {

class PodActions {
 public:
  PodActions(ApiServer& api, Mirror& mirror) : api_(api), mirror_(mirror) {}

  // Each goes to the node that it is placed on. If one cannot, all end up unplaced or evicted.
  void Bind(const Pods& pods);
  // `refused` is called if a disruption budget, or anything else, forbids it for now.
  void Evict(const PodPointer& pod, const std::string& why, const std::function<void()>& refused);
  // As that, but if one may not go, none does.
  void EvictTogether(const Pods& pods, const std::string& why,
                     const std::function<void()>& refused);
  // Puts it in the pod's status and events, unless they say much the same. Returns whether it did.
  bool SayWhyItWaits(const PodPointer& pod, const Hindrance& why);

 private:
  struct Batch;

  absl::Status CheckBinding(const Pod& pod) const;
  void SendBindings(const std::shared_ptr<Batch>& batch);
  void Conclude(const std::shared_ptr<Batch>& batch);
  void EvictInTheEnd(const PodPointer& pod, const std::string& why,
                     const std::function<void()>& refused);
  void AddEvent(const PodFacts& pod, const char* reason, const std::string& message);

  ApiServer& api_;
  Mirror& mirror_;
};

}  // namespace fairshare::kube
