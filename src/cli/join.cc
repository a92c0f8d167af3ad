#include "cli/join.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/address.h"
#include "base/fingerprint.h"

namespace fairshare {

namespace {

// Shows up a word that was cut short in copying.
std::string CheckOf(absl::string_view fields) {
  return absl::StrCat(absl::Hex(static_cast<uint32_t>(Fingerprint(fields)), absl::kZeroPad8));
}

}  // namespace

std::string EncodeJoin(const ClientOptions& options) {
  const std::string fields = absl::WebSafeBase64Escape(
      absl::StrCat(absl::StrJoin(options.addresses, ","), " ", options.token, " ",
                   options.channel.tls ? "tls" : "plain", " ", options.channel.server_name, " ",
                   options.channel.authority));
  return absl::StrCat(fields, ".", CheckOf(fields));
}

absl::StatusOr<ClientOptions> DecodeJoin(const std::string& text) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(absl::StripAsciiWhitespace(text), '.');
  std::string decoded;
  absl::WebSafeBase64Unescape(parts.first, &decoded);
  const std::vector<std::string> fields = absl::StrSplit(decoded, absl::MaxSplits(' ', 4));
  if (parts.second != CheckOf(parts.first) || fields.size() != 5)
    return Invalid("FAIRSHARE_JOIN is not whole; copy it again from what `token create` printed");
  ClientOptions options{
      .addresses = absl::StrSplit(fields[0], ','),
      .token = fields[1],
      .channel = {.tls = fields[2] == "tls", .authority = fields[4], .server_name = fields[3]}};
  for (const std::string& address : options.addresses)
    RETURN_IF_ERROR(ParseAddress(address).status());
  return options;
}

}  // namespace fairshare
