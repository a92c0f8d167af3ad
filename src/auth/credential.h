// A token as the daemon holds it: who the caller is, and what they have used. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <semaphore>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "fairshare/store/v1/records.pb.h"

namespace fairshare {

// "read-only" for ROLE_READ_ONLY.
std::string RoleName(v1::Role role);

// Fills at a steady rate, up to two seconds' worth.
class RateBucket {
 public:
  bool Take(double cost, double per_second, absl::Time now);
  void GiveBack(double cost, double per_second);

 private:
  std::mutex mutex_;
  absl::Time empty_at_ = absl::InfinitePast();  // As if it had been filling since then.
};

// An id alone would not do, as ids are given out again after a restore from a backup.
struct AppIdentity {
  uint64_t id = 0;
  int64_t submitted = 0;  // In microseconds since 1970.
  uint64_t owner = 0;     // A hash of its user's name, or 0.
};

struct CallBudget {
  RateBucket calls;
  std::atomic<int64_t> open_streams = 0;
  std::binary_semaphore turn_at_store{1};
};

class Credential {
 public:
  explicit Credential(store::v1::Token stored);
  // One that a command has for its own app. It has no role.
  Credential(AppIdentity app, std::shared_ptr<CallBudget> allowance);

  // Absent unless it is such a token.
  const std::optional<AppIdentity>& app() const { return app_; }

  const std::string& name() const { return stored_.token().name(); }
  v1::Role role() const { return stored_.token().role(); }
  store::v1::Token ToStored() const;
  const std::string& hash() const { return stored_.hash(); }
  // It is a Unix account's, and has that account's groups.
  bool is_vouched_for() const { return !stored_.token().vouched_by().empty(); }
  // Fails once it is revoked or has expired.
  absl::Status CheckValid(absl::Time now) const;
  void Revoke() { revoked_ = true; }

  bool ActsForOthers() const { return role() == v1::ROLE_ADMIN || role() == v1::ROLE_SERVICE; }
  absl::Status CheckSpeaksFor(const std::string& node) const;

  // Calls as a node are counted apart, so that no flood of other calls can hold up a heartbeat.
  CallBudget& allowance(bool as_node) { return as_node ? as_node_ : *as_client_; }

 private:
  const store::v1::Token stored_;
  absl::Time expires_ = absl::InfiniteFuture();
  std::atomic<bool> revoked_;
  std::optional<AppIdentity> app_;
  CallBudget as_node_;
  std::shared_ptr<CallBudget> as_client_ = std::make_shared<CallBudget>();
};

}  // namespace fairshare
