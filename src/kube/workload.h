// The pods of one owner, and the open app that asks for their room. One thread may use it at a
// time.
#pragma once

#include <deque>

#include "api/client.h"
#include "kube/mirror.h"

namespace fairshare::kube {

// Its value is the key of the owner.
inline constexpr const char* kOwnerLabel = "kubernetes/owner";

// Pods that are alike, so that a grant will do for any of them.
struct Wish {
  v1::Request request;  // With no name or count.
  std::deque<PodPointer> pods;
};

// By a key that is equal for equal requests.
using Wishes = std::map<std::string, Wish>;

class Workload {
 public:
  // A wish that the daemon has been told.
  struct Ask {
    std::string key;
    std::deque<PodPointer> pods;
    int64_t count = 0;
    int64_t granted = 0;
    bool is_gang = false;
    bool adopts = false;                   // Its one pod already runs.
    std::vector<v1::Allocation> gathered;  // A gang's, until all are there.
  };

  uint64_t app_id() const { return app_id_; }
  // Goes on with an app of an earlier connection, and withdraws what that still asks for.
  absl::Status TakeOver(Client& client, const v1::App& app);
  // Makes the app ask for just these. If the daemon refuses one, its pods are set back.
  absl::Status State(Client& client, Wishes wishes);
  // For pods that already run. If the daemon refuses, they are strays until the next try.
  absl::Status Adopt(Client& client, const Pods& running);
  absl::Status Close(Client& client);
  // Why each waiting pod waits. It also notices an app that has ended, or has lost count.
  absl::StatusOr<std::vector<std::pair<PodPointer, Hindrance>>> Explain(Client& client);

  // Null if it has been withdrawn.
  Ask* FindAsk(const std::string& name);
  void Forget(const std::string& name);
  void Release(uint64_t allocation) { releases_.push_back(allocation); }
  bool IsAdopting(const Pod& pod) const { return by_key_.contains(pod.facts.uid); }

  // By the time of creation, the name and the uid.
  std::map<std::string, PodPointer> pods;
  int64_t allocations = 0;
  absl::Time look_again = absl::InfiniteFuture();
  absl::Time idle_since = absl::InfiniteFuture();
  absl::Time reserved_since = absl::InfiniteFuture();
  absl::Time explain_at = absl::InfiniteFuture();
  absl::Duration between_explanations;
  bool follows_layout = false;
  bool gang_lacks_nodes = false;
  int gang_timeouts = 0;

 private:
  absl::Status Shrink(Client& client, Wishes& wishes);
  absl::Status Grow(Client& client, const std::string& key, Wish wish);
  Ask& AddAsk(const std::string& key, v1::Request& request);
  // Submits the app if there is none.
  absl::Status Send(Client& client, const PodFacts& sample, v1::UpdateAppRequest update);
  void ForgetApp();

  uint64_t app_id_ = 0;
  uint64_t epoch_ = 0;
  std::map<std::string, Ask> asks_;            // By the name of the request.
  std::map<std::string, std::string> by_key_;  // Those names.
  std::vector<uint64_t> releases_;
  int misses_ = 0;
};

// The parts that all of our requests have.
v1::Request RequestFor(const Amounts& size);

}  // namespace fairshare::kube
