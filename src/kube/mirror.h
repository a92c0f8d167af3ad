// The cluster as the API server has it, together with the bindings that are on their way there.
#pragma once

#include <list>
#include <memory>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "kube/informer.h"
#include "kube/objects.h"

namespace fairshare::kube {

// Why a pod waits.
struct Hindrance {
  std::string text;
  bool lacks_nodes = false;  // More nodes would help.
};

struct Pod {
  enum Stage : uint8_t {
    kUnplaced,
    kReserved,  // It has room, but the rest of its gang has none yet.
    kBinding,
    kBound,
  };

  bool is_over() const { return is_gone || facts.has_ended; }
  bool is_leaving() const { return is_over() || facts.is_terminating || is_being_evicted; }
  bool waits() const {
    return stage == kUnplaced && !is_over() && !facts.is_terminating && !facts.is_gated;
  }
  // It is not tried again for a while, which doubles each time.
  void SetBack(Hindrance why, absl::Duration least);

  PodFacts facts;
  Stage stage = kUnplaced;
  std::string node;  // Unless it is unplaced.
  bool is_gone = false;
  bool is_changed = false;
  bool is_being_evicted = false;

  Hindrance hindrance;  // If it is not the daemon that keeps it waiting.
  absl::Time retry_at = absl::InfinitePast();
  absl::Duration last_pause;
  std::string told;  // What its status says of its wait.
  absl::Time told_at = absl::InfinitePast();

  // These hold only for one connection to the daemon.
  std::string workload;
  uint64_t allocation = 0;
  bool is_stray = false;  // It runs, but no queue takes it.
};

using PodPointer = std::shared_ptr<Pod>;
using Pods = std::vector<PodPointer>;

struct Machine {
  // Pods may name a node that does not.
  bool exists() const { return !facts.name.empty(); }

  NodeFacts facts;
  Pods pods;  // Those that take room.
};

class Mirror {
 public:
  // A pod is ours if it names one of those schedulers.
  Mirror(ApiServer& api, std::vector<std::string> our_names);

  // False until all has been listed, and while a watch is broken.
  bool is_current() const;

  // With kUnplaced, the node is empty.
  void Place(const PodPointer& pod, Pod::Stage stage, const std::string& node);
  void NoteChange(const PodPointer& pod);
  // Only ours.
  Pods TakeChangedPods();
  std::set<std::string> TakeChangedNodes() { return std::exchange(changed_nodes_, {}); }

  const absl::flat_hash_map<std::string, PodPointer>& pods() const { return pods_; }
  const std::map<std::string, Machine>& machines() const { return machines_; }
  // Null unless the node exists.
  const Machine* FindMachine(const std::string& name) const;
  // The pods on nodes that have each term of anti-affinity.
  const std::map<std::string, std::pair<Aversion, std::set<const Pod*>>>& averse() const {
    return averse_;
  }
  // Null unless the claim is bound.
  const VolumeFacts* FindVolumeOf(const std::string& claim) const;
  std::optional<int64_t> FindSizeOfGroup(const std::string& space, const std::string& name) const;

  // It rises when nodes, volumes or pod groups change.
  uint64_t version() const { return version_; }
  // It rises when a pod comes to a node, changes its labels there, or leaves.
  uint64_t layout_version() const { return layout_version_; }

 private:
  void PutPod(const Json& object);
  void ErasePod(const std::string& uid);
  void PutNode(const Json& object);
  void EraseNode(const Json& object);
  void Seat(const PodPointer& pod);
  void Unseat(const PodPointer& pod);
  // Keeps what `read` makes of each object under "namespace/name".
  template <typename Value, typename Read>
  void Follow(ApiServer& api, const std::string& path,
              std::map<std::string, std::pair<std::string, Value>>& objects, Read read);

  const std::vector<std::string> our_names_;
  absl::flat_hash_map<std::string, PodPointer> pods_;  // By uid.
  std::map<std::string, Machine> machines_;
  std::map<std::string, std::pair<Aversion, std::set<const Pod*>>> averse_;
  // Each has the object's uid first. A claim has the name of its volume.
  std::map<std::string, std::pair<std::string, std::string>> claims_;
  std::map<std::string, std::pair<std::string, VolumeFacts>> volumes_;
  std::map<std::string, std::pair<std::string, int64_t>> groups_;
  Pods changed_pods_;
  std::set<std::string> changed_nodes_;
  uint64_t version_ = 1;
  uint64_t layout_version_ = 1;
  std::list<Informer> informers_;
};

}  // namespace fairshare::kube
