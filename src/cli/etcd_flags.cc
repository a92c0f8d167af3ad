#include "cli/etcd_flags.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "api/certificates.h"
#include "base/address.h"
#include "base/duration.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

absl::StatusOr<int64_t> ParseEtcdLease(const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration lease, ParseDuration(text));
  const int64_t seconds = absl::ToInt64Seconds(lease);
  if (seconds < 2 || seconds > 600 || lease != absl::Seconds(seconds))
    return Invalid("give whole seconds from 2s to 10m");
  return seconds;
}

absl::StatusOr<std::string> ParseEtcdPrefix(const std::string& text) {
  RETURN_IF_ERROR(CheckName("the prefix", text));
  return text.ends_with('/') ? text : text + "/";
}

// A member with no scheme uses TLS if `has_tls_flags`.
absl::Status ReadMembers(const std::string& urls, bool has_tls_flags, bool allow_plaintext,
                         EtcdOptions& options) {
  std::set<bool> uses_tls;
  for (absl::string_view url : absl::StrSplit(urls, ',')) {
    url = absl::StripSuffix(absl::StripAsciiWhitespace(url), "/");
    bool tls = has_tls_flags;
    if (absl::ConsumePrefix(&url, "https://")) tls = true;
    if (absl::ConsumePrefix(&url, "http://")) tls = false;
    if (absl::StrContains(url, '/') || absl::StrContains(url, '@'))
      return Invalid("give each member as https://HOST:PORT, with no path or user");
    ASSIGN_OR_RETURN(const Address address, ParseAddress(options.members.emplace_back(url)));
    if (!tls && has_tls_flags) return Invalid("with certificates, give each member as https://");
    if (!tls && !address.loopback && !allow_plaintext) {
      return Invalid(
          Printable(url),
          " is beyond loopback, where the store could be read without TLS; use https://, "
          "or pass --insecure-no-tls");
    }
    uses_tls.insert(options.channel.tls = tls);
  }
  return uses_tls.size() == 1 ? absl::OkStatus()
                              : Invalid("give all as https:// or all as http://");
}

}  // namespace

void EtcdFlags::AddTo(CliCommand& command) {
  const auto as_given = [](const std::string& text) { return absl::StatusOr<std::string>(text); };
  command
      .Option("--etcd", "URLS", Into(urls_, as_given),
              "Use a store in etcd, which several daemons can share; its members, with commas")
      .Option("--etcd-prefix", "KEY", Into(prefix_, ParseEtcdPrefix),
              "What all its keys start with (/fairshare/)")
      .Option("--etcd-ca-file", "FILE", authority_file_, "The authority of etcd's certificates")
      .Option("--etcd-cert-file", "FILE", certificate_file_, "A client certificate for etcd")
      .Option("--etcd-key-file", "FILE", key_file_, "Its key")
      .Option("--etcd-lease", "TIME", Into(lease_seconds_, ParseEtcdLease),
              "How long after a leader falls silent another takes over (3s)")
      .Flag("--etcd-no-compact", keeps_history_, "Leave compacting etcd's history to others");
}

absl::StatusOr<std::optional<EtcdOptions>> EtcdFlags::Options(bool allow_plaintext) const {
  const bool has_tls_flags = !(authority_file_ + certificate_file_ + key_file_).empty();
  if (!urls_) {
    if (prefix_ || lease_seconds_ || has_tls_flags || keeps_history_)
      return WrongUsage("the --etcd-... flags need --etcd");
    return std::nullopt;
  }
  EtcdOptions options{.compacts = !keeps_history_};
  options.prefix = prefix_.value_or(options.prefix);
  if (lease_seconds_) options.lease = absl::Seconds(*lease_seconds_);
  if (const absl::Status status = ReadMembers(*urls_, has_tls_flags, allow_plaintext, options);
      !status.ok())
    return WrongUsage(Within("--etcd", status).message());
  if (certificate_file_.empty() != key_file_.empty())
    return WrongUsage("give both --etcd-cert-file and --etcd-key-file");
  if (!authority_file_.empty()) {
    ASSIGN_OR_RETURN(options.channel.authority, ReadCertificate(authority_file_));
  }
  if (!certificate_file_.empty()) {
    ASSIGN_OR_RETURN(const Identity identity, ReadIdentity(certificate_file_, key_file_));
    options.channel.certificate = identity.certificate;
    options.channel.key = identity.key;
  }
  return options;
}

}  // namespace fairshare
