// The rounds of TunnelService.Gather. It holds nothing that a restart must keep. Thread-safe.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "fairshare/v1/tunnel_service.pb.h"

namespace fairshare {

class Gathering {
 public:
  using Done = std::function<void(const absl::Status&)>;

  // `done` is called once, after `response` has been filled, or left empty to be asked again.
  void Add(uint64_t owner, const v1::GatherRequest& request, v1::GatherResponse& response,
           Done done);
  // Answers those that have waited too long, and forgets old rounds.
  void Expire(absl::Time now);
  // Answers all that wait, who then ask again.
  void Close();

 private:
  struct Caller {
    v1::GatherResponse* response;
    Done done;
    absl::Time until;
  };

  struct Round {
    uint64_t owner = 0;
    int members = 0;
    size_t bytes = 0;
    std::map<int, std::string> parts;
    std::vector<Caller> callers;
    absl::Time last_asked;
  };

  absl::StatusOr<Round*> Join(uint64_t owner, const v1::GatherRequest& request);

  std::mutex mutex_;
  std::map<std::pair<uint64_t, std::string>, Round> rounds_;  // By app and key.
  std::map<uint64_t, size_t> bytes_by_owner_;
  absl::Time next_expiry_;
};

}  // namespace fairshare
