#include "auth/token_table.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/duration.h"
#include "base/fingerprint.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/commands/checks.h"
#include "store/access_copy.h"
#include "store/records.h"

namespace fairshare {
namespace {

constexpr absl::string_view kPrefix = "fs_";
constexpr size_t kIdDigits = 12;
constexpr size_t kSecretBytes = 32;
constexpr absl::Duration kLifetimeOfUserToken = absl::Hours(90 * 24);

absl::StatusOr<std::string> RandomHex(size_t bytes) {
  std::string random(bytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), static_cast<int>(bytes)) != 1) {
    return absl::InternalError("the system has no random numbers to give");
  }
  return absl::BytesToHexString(random);
}

// The secret is long and random, so a slow hash would add nothing.
std::string Hash(absl::string_view secret) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return hash;
}

// 0 if it is not an id.
uint64_t IdNumber(absl::string_view id) {
  uint64_t number = 0;
  return id.size() == kIdDigits && absl::SimpleHexAtoi(id, &number) ? number : 0;
}

bool CanSubmit(v1::Role role) { return role != v1::ROLE_NODE && role != v1::ROLE_READ_ONLY; }

RecordKey KeyOf(const store::v1::Person& person) {
  return {RecordKind::kPerson, Fingerprint(person.name())};
}

absl::Status CheckScope(const v1::CreateTokenRequest& request) {
  const v1::Role role = request.role();
  if (role == v1::ROLE_UNSPECIFIED || !v1::Role_IsValid(role))
    return Invalid("give the token a role");
  if (!request.groups().empty() && !CanSubmit(role)) {
    return Invalid("a token that cannot submit has no groups");
  }
  RETURN_IF_ERROR(CheckGroups({request.groups().begin(), request.groups().end()}));
  if (!request.nodes().empty() && role != v1::ROLE_NODE)
    return Invalid("only a node token has nodes");
  if (request.vouches() && role != v1::ROLE_NODE)
    return Invalid("only a node token can vouch for accounts");
  if (std::cmp_greater(request.nodes_size(), limits::kNodePatterns)) {
    return Invalid("there are more than the limit of ", limits::kNodePatterns, " node names");
  }
  for (const std::string& pattern : request.nodes()) {
    RETURN_IF_ERROR(CheckName("a node name", pattern));
    if (pattern.find('*') < pattern.size() - 1)
      return Invalid(Quoted(pattern), " may have a * only at its end");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Token> ToToken(const v1::CreateTokenRequest& request, absl::Time now) {
  RETURN_IF_ERROR(CheckName("the token's name", request.name()));
  if (!request.retry_key().empty())
    RETURN_IF_ERROR(CheckName("the retry key", request.retry_key()));
  RETURN_IF_ERROR(CheckScope(request));
  v1::Token token;
  token.set_name(request.name());
  token.set_role(request.role());
  token.set_vouches(request.vouches());

  *token.mutable_nodes() = request.nodes();
  if (token.role() == v1::ROLE_NODE && token.nodes().empty()) token.add_nodes(request.name());
  token.set_created(UnixSeconds(now));
  if (request.has_lifetime_seconds()) {
    ASSIGN_OR_RETURN(const absl::Duration lifetime,
                     DurationFromSeconds(request.lifetime_seconds()));
    if (lifetime == absl::ZeroDuration())
      return Invalid("the token's lifetime must be longer than 0");
    if (request.never_expires()) return Invalid("give a lifetime or never_expires, not both");
    token.set_expires(UnixSeconds(now + lifetime));
  } else if (token.role() == v1::ROLE_USER && !request.never_expires()) {
    token.set_expires(UnixSeconds(now + kLifetimeOfUserToken));
  }
  return token;
}

}  // namespace

absl::Status TokenTable::EnsureSigningKey() {
  if (!app_tokens_.key().empty()) return absl::OkStatus();
  store::v1::SigningKey signing;
  ASSIGN_OR_RETURN(*signing.mutable_key(), RandomHex(kSecretBytes));
  app_tokens_.SetKey(signing.key());
  AppendPut(unrecorded_, {RecordKind::kSigningKey}, signing);
  return absl::OkStatus();
}

void TokenTable::Reset(const std::vector<store::v1::Token>& stored, std::string signing_key,
                       const std::vector<store::v1::Person>& people) {
  app_tokens_.SetKey(std::move(signing_key));
  const std::lock_guard lock(mutex_);
  // Open streams hold their credential, and must go on seeing what happens to it.
  auto old = std::exchange(by_id_, {});
  by_name_.clear();
  unrecorded_.clear();
  for (const store::v1::Token& token : stored) {
    const uint64_t id = IdNumber(token.token().id());
    const auto kept = old.extract(id);
    const bool same =
        kept && kept.mapped()->ToStored().token().revoked() == token.token().revoked();
    by_id_[id] = same ? kept.mapped() : std::make_shared<Credential>(token);
    by_name_.emplace(token.token().name(), id);
  }
  for (const auto& [id, never_stored] : old) never_stored->Revoke();

  people_.clear();
  for (const store::v1::Person& person : people) people_[person.name()] = person;
  // Up to format 3, each token has groups of its own. Their order matters to routing.
  std::map<std::string, store::v1::Person> migrated;
  for (const auto& [id, credential] : by_id_) {
    if (people_.contains(credential->name()) || credential->is_vouched_for() ||
        !credential->CheckValid(absl::Now()).ok())
      continue;
    const store::v1::Token token = credential->ToStored();
    for (const std::string& group : token.token().groups()) {
      store::v1::Person& person = migrated[credential->name()];
      person.set_name(credential->name());
      if (std::ranges::count(person.groups(), group) == 0) person.add_groups(group);
    }
  }
  for (auto& [name, person] : migrated) PutPerson(std::move(person));
}

void TokenTable::KeepCopyAt(std::string path) {
  std::string records;
  store::v1::SigningKey signing;
  signing.set_key(app_tokens_.key());
  AppendPut(records, {RecordKind::kSigningKey}, signing);
  for (const auto& [id, credential] : by_id_)
    AppendPut(records, {RecordKind::kToken, id}, credential->ToStored());
  for (const auto& [name, person] : people_) AppendPut(records, KeyOf(person), person);
  ReplaceAccessCopy(copy_path_ = std::move(path), records);
}

void TokenTable::Record(std::string& records) {
  if (!unrecorded_.empty() && !copy_path_.empty()) AppendToAccessCopy(copy_path_, unrecorded_);
  records += std::exchange(unrecorded_, {});
}

absl::StatusOr<std::shared_ptr<Credential>> TokenTable::Authenticate(absl::string_view secret,
                                                                     absl::Time now) const {
  if (absl::StartsWith(secret, AppTokens::kPrefix)) {
    if (std::shared_ptr<Credential> credential = app_tokens_.Authenticate(secret))
      return credential;
  }
  const std::string hash = Hash(secret);
  const std::shared_lock lock(mutex_);
  const auto found = by_id_.find(IdNumber(absl::StripPrefix(secret, kPrefix).substr(0, kIdDigits)));
  if (found == by_id_.end() || found->second->hash().size() != hash.size() ||
      CRYPTO_memcmp(found->second->hash().data(), hash.data(), hash.size()) != 0) {
    return absl::UnauthenticatedError("the token is not one of this daemon's");
  }
  RETURN_IF_ERROR(found->second->CheckValid(now));
  return found->second;
}

void TokenTable::Put(uint64_t id, const store::v1::Token& stored) {
  const std::lock_guard lock(mutex_);
  by_id_[id] = std::make_shared<Credential>(stored);
  by_name_.emplace(stored.token().name(), id);
  AppendPut(unrecorded_, {RecordKind::kToken, id}, stored);
}

void TokenTable::Erase(uint64_t id) {
  const std::lock_guard lock(mutex_);
  const auto erased = by_id_.extract(id);
  erased.mapped()->Revoke();
  auto named = by_name_.lower_bound(erased.mapped()->name());
  while (named->second != id) ++named;
  by_name_.erase(named);
  AppendDelete(unrecorded_, {RecordKind::kToken, id});
}

std::vector<uint64_t> TokenTable::Named(const std::string& name) const {
  std::vector<uint64_t> ids;
  for (auto [at, end] = by_name_.equal_range(name); at != end; ++at) ids.push_back(at->second);
  return ids;
}

absl::StatusOr<std::string> TokenTable::NewId(absl::Time now) {
  for (auto at = by_id_.begin(); at != by_id_.end() && by_id_.size() >= limits::kTokens;) {
    const auto& [other, credential] = *at++;
    if (!credential->CheckValid(now).ok()) Erase(other);
  }
  if (by_id_.size() >= limits::kTokens)
    return Exhausted("there are already ", limits::kTokens, " valid tokens, which is the limit");
  std::string id;
  while (IdNumber(id) == 0 || by_id_.contains(IdNumber(id))) {
    ASSIGN_OR_RETURN(id, RandomHex(kIdDigits / 2));
  }
  return id;
}

absl::StatusOr<std::string> TokenTable::Vouch(const v1::VouchRequest& account,
                                              const Credential* voucher, absl::Time now) {
  constexpr absl::Duration kLifetime = absl::Hours(30 * 24);
  constexpr absl::Duration kGivenOutFor = absl::Hours(7 * 24);
  const std::string& user = account.user();
  RETURN_IF_ERROR(CheckName("the user name", user));
  RETURN_IF_ERROR(CheckGroups({account.groups().begin(), account.groups().end()}));
  const std::vector<uint64_t> own = Named(user);
  if (user == "root" || std::ranges::any_of(own, [&](uint64_t id) {
        return by_id_[id]->ActsForOthers() && by_id_[id]->CheckValid(now).ok();
      }))
    return absl::PermissionDeniedError(
        absl::StrCat(Quoted(user), " is an admin or a service, and so needs a token"));
  if (PersonNamed(user).disabled())
    return absl::PermissionDeniedError(absl::StrCat("user ", Quoted(user), " is disabled"));
  store::v1::Token stored;
  if (voucher != nullptr) stored.set_voucher(voucher->ToStored().token().id());
  const auto secret_of = [&](const std::string& id) {
    return absl::StrCat(kPrefix, id, "_", app_tokens_.Sign("login " + id));
  };
  for (const uint64_t id : own) {
    const store::v1::Token known = by_id_[id]->ToStored();
    if (!by_id_[id]->is_vouched_for() || known.voucher() != stored.voucher()) continue;
    if (!by_id_[id]->CheckValid(now).ok()) {
      Erase(id);
    } else if (std::ranges::equal(known.token().groups(), account.groups()) &&
               TimeAt(known.token().created()) + kGivenOutFor > now) {
      return secret_of(known.token().id());
    }
  }
  v1::Token& token = *stored.mutable_token();
  ASSIGN_OR_RETURN(*token.mutable_id(), NewId(now));
  token.set_name(user);
  token.set_role(v1::ROLE_USER);
  *token.mutable_groups() = account.groups();
  token.set_created(UnixSeconds(now));
  token.set_expires(UnixSeconds(now + kLifetime));
  token.set_vouched_by(account.node());
  stored.set_hash(Hash(secret_of(token.id())));
  Put(IdNumber(token.id()), stored);
  return secret_of(token.id());
}

std::vector<std::string> TokenTable::GroupsOf(const Credential& caller) const {
  const auto& given = PersonNamed(caller.name()).groups();
  std::vector<std::string> groups(given.begin(), given.end());
  if (!caller.is_vouched_for()) return groups;
  for (const store::v1::Token stored = caller.ToStored();
       const std::string& group : stored.token().groups()) {
    if (groups.size() < limits::kGroups && std::ranges::count(groups, group) == 0)
      groups.push_back(group);
  }
  return groups;
}

absl::StatusOr<v1::CreateTokenResponse> TokenTable::Create(const v1::CreateTokenRequest& request,
                                                           absl::Time now) {
  v1::CreateTokenResponse response;
  ASSIGN_OR_RETURN(*response.mutable_token(), ToToken(request, now));
  if (PersonNamed(request.name()).disabled())
    return WrongState("user ", Quoted(request.name()),
                      " is disabled; `fairshare user enable` lets them back in");
  ASSIGN_OR_RETURN(const std::string random, RandomHex(kSecretBytes));

  // The secret of a first attempt never reached anyone. Ended tokens make way for their successor.
  for (const uint64_t other : Named(request.name())) {
    const Credential& credential = *by_id_[other];
    const bool is_retried =
        !request.retry_key().empty() && credential.ToStored().retry_key() == request.retry_key();
    if (is_retried || !credential.CheckValid(now).ok()) Erase(other);
  }
  ASSIGN_OR_RETURN(const std::string id, NewId(now));
  response.mutable_token()->set_id(id);
  response.set_secret(absl::StrCat(kPrefix, id, "_", random));
  store::v1::Token stored;
  *stored.mutable_token() = response.token();
  stored.set_hash(Hash(response.secret()));
  stored.set_retry_key(request.retry_key());
  Put(IdNumber(id), stored);
  if (!request.groups().empty()) RETURN_IF_ERROR(SetGroups(request.name(), request.groups()));
  *response.mutable_token() = Shown(*by_id_[IdNumber(id)]);
  return response;
}

absl::StatusOr<v1::Token> TokenTable::Revoke(const std::string& id_or_name, absl::Time now) {
  // The text is not repeated in the error, in case it is a secret.
  std::vector<uint64_t> ids =
      by_id_.contains(IdNumber(id_or_name)) ? std::vector{IdNumber(id_or_name)} : Named(id_or_name);
  if (ids.empty()) return NotFound("no token has that id or name; see `fairshare token list`");
  const auto ended =
      std::ranges::partition(ids, [&](uint64_t id) { return by_id_[id]->CheckValid(now).ok(); });
  if (ids.size() - ended.size() > 1)
    return Invalid("several valid tokens have that name; give an id from `fairshare token list`");
  RevokeById(ids.front());
  return Shown(*by_id_[ids.front()]);
}

void TokenTable::RevokeById(uint64_t id) {
  by_id_[id]->Revoke();
  const store::v1::Token stored = by_id_[id]->ToStored();
  AppendPut(unrecorded_, {RecordKind::kToken, id}, stored);
  if (!stored.token().vouches()) return;
  for (const auto& [other, credential] : by_id_) {
    if (credential->is_vouched_for() && credential->ToStored().voucher() == stored.token().id())
      RevokeById(other);
  }
}

v1::Token TokenTable::Shown(const Credential& credential) const {
  v1::Token token = credential.ToStored().token();
  if (!CanSubmit(token.role())) return token;
  const std::vector<std::string> groups = GroupsOf(credential);
  token.mutable_groups()->Assign(groups.begin(), groups.end());
  return token;
}

absl::Status TokenTable::List(const v1::ListTokensRequest& request,
                              v1::ListTokensResponse& response) const {
  if (request.page_size() < 0) return Invalid("page_size is negative: ", request.page_size());
  const uint64_t start = IdNumber(request.page_token());
  if (start == 0 && !request.page_token().empty())
    return Invalid("page_token is not from an earlier page");
  const int size = request.page_size() == 0 ? limits::kPageSize
                                            : std::min(request.page_size(), limits::kPageSize);
  size_t bytes = 0;
  for (auto at = by_id_.lower_bound(start); at != by_id_.end(); ++at) {
    const v1::Token token = Shown(*at->second);
    if (response.tokens_size() == size || bytes > limits::kPageBytes) {
      response.set_next_page_token(token.id());
      break;
    }
    bytes += token.ByteSizeLong();
    *response.add_tokens() = token;
  }
  return absl::OkStatus();
}

const store::v1::Person& TokenTable::PersonNamed(const std::string& name) const {
  const auto found = people_.find(name);
  return found == people_.end() ? store::v1::Person::default_instance() : found->second;
}

void TokenTable::PutPerson(store::v1::Person person) {
  AppendPut(unrecorded_, KeyOf(person), person);
  people_[person.name()].Swap(&person);
}

absl::Status TokenTable::SetGroups(const std::string& name,
                                   const google::protobuf::RepeatedPtrField<std::string>& groups) {
  RETURN_IF_ERROR(CheckGroups({groups.begin(), groups.end()}));
  store::v1::Person person = PersonNamed(name);
  person.set_name(name);
  *person.mutable_groups() = groups;
  PutPerson(std::move(person));
  return absl::OkStatus();
}

int64_t TokenTable::SetDisabled(const std::string& name, bool disabled, absl::Time now) {
  store::v1::Person person = PersonNamed(name);
  person.set_name(name);
  person.set_disabled(disabled);
  PutPerson(std::move(person));
  int64_t revoked = 0;
  for (const uint64_t id : Named(name)) {
    if (!disabled || !by_id_[id]->CheckValid(now).ok()) continue;
    RevokeById(id);
    ++revoked;
  }
  return revoked;
}

}  // namespace fairshare
