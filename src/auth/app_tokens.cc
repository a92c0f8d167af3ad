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

bool AppTokens::has_key() const {
  const std::lock_guard lock(mutex_);
  return !key_.empty();
}

std::string AppTokens::Derive(AppIdentity app) const {
  const std::string claim = absl::StrCat(kPrefix, app.id, "_", app.submitted, "_");
  std::string signature(SHA256_DIGEST_LENGTH, '\0');
  const std::lock_guard lock(mutex_);
  HMAC(EVP_sha256(), key_.data(), static_cast<int>(key_.size()),
       reinterpret_cast<const unsigned char*>(claim.data()), claim.size(),
       reinterpret_cast<unsigned char*>(signature.data()), nullptr);
  return claim + absl::BytesToHexString(signature);
}

std::shared_ptr<Credential> AppTokens::Authenticate(absl::string_view secret) const {
  constexpr size_t kMostRecent = 10'000;
  const std::vector<absl::string_view> parts = absl::StrSplit(secret, absl::MaxSplits('_', 3));
  AppIdentity app;
  if (parts.size() != 4 || !absl::SimpleAtoi(parts[1], &app.id) ||
      !absl::SimpleAtoi(parts[2], &app.submitted) || !has_key())
    return nullptr;
  const std::string genuine = Derive(app);
  if (genuine.size() != secret.size() ||
      CRYPTO_memcmp(genuine.data(), secret.data(), secret.size()) != 0)
    return nullptr;
  const std::lock_guard lock(mutex_);
  if (recent_.size() >= kMostRecent) recent_.clear();
  std::shared_ptr<Credential>& credential = recent_[genuine];
  if (credential == nullptr) credential = std::make_shared<Credential>(app);
  return credential;
}

}  // namespace fairshare
