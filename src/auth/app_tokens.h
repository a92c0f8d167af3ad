// The tokens that commands get for their own app. Each is "fsapp_ID_SUBMITTED-OWNER_SIGNATURE", so
// only the key is stored. Thread-safe.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "auth/credential.h"

namespace fairshare {

class AppTokens {
 public:
  static constexpr absl::string_view kPrefix = "fsapp_";

  void SetKey(std::string key);
  std::string key() const;
  std::string Derive(AppIdentity app) const;
  // In hex.
  std::string Sign(absl::string_view claim) const;
  // Null if it is not genuine. Whether the app is still live is for the caller to check.
  std::shared_ptr<Credential> Authenticate(absl::string_view secret) const;

 private:
  mutable std::mutex mutex_;
  std::string key_;
  // All the commands of a user share one allowance, or more apps would buy more calls.
  mutable absl::flat_hash_map<uint64_t, std::shared_ptr<CallBudget>> allowances_;
};

}  // namespace fairshare
