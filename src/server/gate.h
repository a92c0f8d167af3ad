// Lets callers in: checks the token, the role and the rate, before anything is queued. Thread-safe.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "auth/token_table.h"
#include "server/meters.h"

namespace grpc {
class ServerContextBase;
}  // namespace grpc

namespace fairshare {

// An admin has them all.
enum class Access : uint8_t {
  kAnyRole,
  kQuery,       // User, read-only, service.
  kChangeApps,  // User, service.
  kAudit,       // Read-only. It pauses scheduling, so it is not for every user.
  kNodes,       // Node.
  kAdmin,
};

struct StreamPass {
  // For a message on the stream, as for a call.
  absl::Status Charge(size_t cost) const;

  std::shared_ptr<Credential> caller;
  std::shared_ptr<void> slot;  // One of the caller's open streams, until it is reset.
  CallBudget* allowance = nullptr;
  double rate = 0;
};

class Gate {
 public:
  // In plain calls. A full page keeps the loop for a millisecond or so.
  static constexpr size_t kPageCost = 20;

  // `calls_per_second` is for each token.
  Gate(TokenTable& tokens, double calls_per_second, Meters& meters)
      : tokens_(tokens), calls_per_second_(calls_per_second), meters_(meters) {}

  // A plain call costs 1. The token of an app passes only with a `request` about that app.
  absl::StatusOr<std::shared_ptr<Credential>> Admit(
      const grpc::ServerContextBase& context, Access access, size_t cost,
      const google::protobuf::Message* request = nullptr) const;
  // The same, given the value of the "authorization" header.
  absl::StatusOr<std::shared_ptr<Credential>> Admit(
      absl::string_view authorization, Access access, size_t cost,
      const google::protobuf::Message* request = nullptr) const;
  absl::StatusOr<StreamPass> AdmitStream(const grpc::ServerContextBase& context, Access access,
                                         const google::protobuf::Message* request = nullptr) const;
  // A page that was admitted at kPageCost, and was quick to make, costs only its part of that.
  void SettlePage(Credential& caller, absl::Duration work) const;
  // For the one kind of stream that needs no token. All such callers share one allowance.
  absl::StatusOr<StreamPass> AdmitStranger();

  // Makes this the answer to every gRPC call, and to any token that is not known, as a standby's
  // tokens may be a moment old. OK ends that.
  void StandAside(const absl::Status& answer);

 private:
  absl::Status Standing() const;
  absl::StatusOr<std::shared_ptr<Credential>> Check(absl::string_view authorization, Access access,
                                                    size_t cost,
                                                    const google::protobuf::Message* request) const;

  TokenTable& tokens_;
  double calls_per_second_;
  Meters& meters_;
  CallBudget strangers_;
  std::atomic<bool> stands_aside_ = false;
  mutable std::mutex answer_mutex_;
  absl::Status answer_;
};

}  // namespace fairshare
