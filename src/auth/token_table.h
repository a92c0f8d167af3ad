// The tokens, and the people whose they are. A secret is "fs_ID_RANDOM"; the id finds the token,
// and only a hash is kept of the whole. Any thread may authenticate. All else belongs to the loop.
#pragma once

#include <map>
#include <memory>
#include <shared_mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "auth/app_tokens.h"
#include "auth/credential.h"
#include "fairshare/v1/admin_service.pb.h"
#include "fairshare/v1/node_service.pb.h"

namespace fairshare {

class TokenTable {
 public:
  // Replaces all tokens.
  void Reset(const std::vector<store::v1::Token>& stored, std::string signing_key,
             const std::vector<store::v1::Person>& people = {});
  // Writes the copy that a restore goes by, and keeps it up from now on.
  void KeepCopyAt(std::string path);
  // Makes the key for the tokens of apps, if there is none.
  absl::Status EnsureSigningKey();
  const AppTokens& app_tokens() const { return app_tokens_; }

  absl::StatusOr<std::shared_ptr<Credential>> Authenticate(absl::string_view secret,
                                                           absl::Time now) const;

  absl::StatusOr<v1::CreateTokenResponse> Create(const v1::CreateTokenRequest& request,
                                                 absl::Time now);
  absl::StatusOr<v1::Token> Revoke(const std::string& id_or_name, absl::Time now);
  absl::Status List(const v1::ListTokensRequest& request, v1::ListTokensResponse& response) const;
  // The secret of a user token for a Unix account. It is the same for a week, as long as the groups
  // are. `voucher` is the node's token, or null for the daemon itself.
  absl::StatusOr<std::string> Vouch(const v1::VouchRequest& account, const Credential* voucher,
                                    absl::Time now);
  // The person's, and then those of their Unix account.
  std::vector<std::string> GroupsOf(const Credential& caller) const;

  // One who is not known has no groups.
  const store::v1::Person& PersonNamed(const std::string& name) const;
  bool Knows(const std::string& name) const {
    return people_.contains(name) || by_name_.contains(name);
  }
  absl::Status SetGroups(const std::string& name,
                         const google::protobuf::RepeatedPtrField<std::string>& groups);
  // Returns how many tokens that has revoked.
  int64_t SetDisabled(const std::string& name, bool disabled, absl::Time now);

  // Appends the changes since the last call.
  void Record(std::string& records);

 private:
  void Put(uint64_t id, const store::v1::Token& stored);
  void Erase(uint64_t id);
  void RevokeById(uint64_t id);
  // Erases ended tokens if it must.
  absl::StatusOr<std::string> NewId(absl::Time now);
  void PutPerson(store::v1::Person person);
  v1::Token Shown(const Credential& credential) const;
  std::vector<uint64_t> Named(const std::string& name) const;

  mutable std::shared_mutex mutex_;  // Guards by_id_ against the threads that authenticate.
  std::map<uint64_t, std::shared_ptr<Credential>> by_id_;
  std::multimap<std::string, uint64_t> by_name_;
  std::string unrecorded_;
  std::map<std::string, store::v1::Person> people_;
  std::string copy_path_;
  AppTokens app_tokens_;
};

}  // namespace fairshare
