#include "auth/app_tokens.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace fairshare {

void AppTokens::SetKey(std::string key) {
  const std::lock_guard lock(mutex_);
  key_ = std::move(key);
}

std::string AppTokens::key() const {
  const std::lock_guard lock(mutex_);
  return key_;
}

std::string AppTokens::Derive(AppIdentity app) const {
  const std::string claim = absl::StrCat(kPrefix, app.id, "_", app.submitted,
                                         app.owner == 0 ? "" : absl::StrCat("-", app.owner), "_");
  return claim + Sign(claim);
}

std::string AppTokens::Sign(absl::string_view claim) const {
  std::string signature(SHA256_DIGEST_LENGTH, '\0');
  const std::lock_guard lock(mutex_);
  HMAC(EVP_sha256(), key_.data(), static_cast<int>(key_.size()),
       reinterpret_cast<const unsigned char*>(claim.data()), claim.size(),
       reinterpret_cast<unsigned char*>(signature.data()), nullptr);
  return absl::BytesToHexString(signature);
}

std::shared_ptr<Credential> AppTokens::Authenticate(absl::string_view secret) const {
  const std::vector<absl::string_view> parts = absl::StrSplit(secret, absl::MaxSplits('_', 3));
  if (parts.size() != 4 || key().empty()) return nullptr;
  const std::pair<absl::string_view, absl::string_view> origin = absl::StrSplit(parts[2], '-');
  AppIdentity app;
  if (!absl::SimpleAtoi(parts[1], &app.id) || !absl::SimpleAtoi(origin.first, &app.submitted) ||
      (!origin.second.empty() && !absl::SimpleAtoi(origin.second, &app.owner)))
    return nullptr;
  const std::string genuine = Derive(app);
  if (genuine.size() != secret.size() ||
      CRYPTO_memcmp(genuine.data(), secret.data(), secret.size()) != 0)
    return nullptr;
  const std::lock_guard lock(mutex_);
  constexpr size_t kMostOwners = 10'000;
  if (allowances_.size() >= kMostOwners) allowances_.clear();
  std::shared_ptr<CallBudget>& allowance = allowances_[app.owner];
  if (allowance == nullptr) allowance = std::make_shared<CallBudget>();
  return std::make_shared<Credential>(app, allowance);
}

}  // namespace fairshare
