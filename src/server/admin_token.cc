#include "server/admin_token.h"

#include <spdlog/spdlog.h>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "base/address.h"
#include "base/fingerprint.h"
#include "base/text.h"

namespace fairshare {

absl::Status EnsureAdminToken(const DataDirectory& directory, bool shares_store, TokenTable& tokens,
                              Journal& journal) {
  const std::string path = directory.PathOf("admin.token");
  const std::string known = ReadFile(path).value_or("");
  if (tokens.Authenticate(absl::StripAsciiWhitespace(known), absl::Now()).ok())
    return absl::OkStatus();
  v1::CreateTokenRequest request;
  request.set_name("admin");
  request.set_role(v1::ROLE_ADMIN);
  // A token with the same key is replaced.
  request.set_retry_key(shares_store ? absl::StrCat("admin.token ", Fingerprint(HostName() + path))
                                     : "admin.token");
  ASSIGN_OR_RETURN(const v1::CreateTokenResponse made, tokens.Create(request, absl::Now()));
  std::string records;
  tokens.Record(records);
  RETURN_IF_ERROR(journal.Append(records));
  RETURN_IF_ERROR(WritePrivateFile(path, made.secret() + "\n"));
  spdlog::info("wrote a new admin token to {}", Printable(path));
  return absl::OkStatus();
}

}  // namespace fairshare
