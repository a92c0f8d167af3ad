#include "client/daemon_choice.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "api/certificates.h"
#include "api/login.h"
#include "auth/app_tokens.h"
#include "base/address.h"
#include "base/files.h"
#include "base/text.h"
#include "client/exit_status.h"

namespace fairshare {

namespace {

absl::StatusOr<std::string> CheckedToken(absl::string_view text, absl::string_view source) {
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (token.empty() || token.size() > limits::kNameBytes ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return Invalid(Printable(source), " must hold one token and nothing else");
  }
  return std::string(token);
}

bool SignInHere(bool names_daemon, ClientOptions& options) {
  const std::optional<v1::Login> login =
      SignIn(names_daemon ? options.addresses : std::vector<std::string>());
  if (!login) return false;
  options.login_refusal = login->refusal();
  options.addresses = {login->addresses().begin(), login->addresses().end()};
  options.token = login->secret();
  options.channel = {
      .tls = login->tls(), .authority = login->authority(), .server_name = login->server_name()};
  return !options.token.empty();
}

absl::Status AddCertificate(const ClientProfile& profile, ClientOptions& options) {
  if (profile.cert_file.empty() != profile.key_file.empty())
    return WrongUsage("a client certificate needs both --cert-file and --key-file");
  if (profile.cert_file.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Identity identity, ReadIdentity(profile.cert_file, profile.key_file));
  options.channel.certificate = identity.certificate;
  options.channel.key = identity.key;
  return absl::OkStatus();
}

}  // namespace

DaemonChoice DaemonChoice::FromEnvironment() {
  DaemonChoice choice;
  choice.given_.server = Variable("FAIRSHARE_SERVER");
  choice.given_.token_file = Variable("FAIRSHARE_TOKEN_FILE");
  choice.given_.ca_file = Variable("FAIRSHARE_CA_FILE");
  return choice;
}

absl::StatusOr<Client> DaemonChoice::Connect() const {
  ASSIGN_OR_RETURN(ClientOptions options, Options());
  // A daemon of this account that is just starting has yet to leave its token.
  constexpr absl::Duration kPause = absl::Milliseconds(50);
  while (options.token.empty() && options.login_refusal.empty() && options.patience > kPause) {
    absl::SleepFor(kPause);
    const absl::Duration left = options.patience - kPause;
    ASSIGN_OR_RETURN(options, Options());
    if (options.token.empty()) options.patience = left;
  }
  // Its lines would bury the one error that the user needs.
  SendGrpcLogsTo([](absl::string_view /*line*/) {});
  return Client(std::move(options));
}

absl::StatusOr<ClientOptions> DaemonChoice::Options() const {
  ClientProfile given = given_;
  given.server_name = Variable("FAIRSHARE_SERVER_NAME");
  given.insecure_no_tls |= Variable("FAIRSHARE_INSECURE_NO_TLS") == "1" && given.ca_file.empty();
  ASSIGN_OR_RETURN(const ClientProfile profile, CompleteProfile(given));
  ClientOptions options{.channel = {.server_name = profile.server_name}};
  bool all_loopback = true;
  for (const absl::string_view text :
       absl::StrSplit(profile.server.empty() ? kDefaultAddress : profile.server, ',')) {
    const absl::StatusOr<Address> address =
        ParseAddress(options.addresses.emplace_back(absl::StripAsciiWhitespace(text)));
    if (!address.ok()) return WrongUsage(address.status().message());
    all_loopback &= address->loopback;
  }
  options.channel.tls =
      !profile.insecure_no_tls && (!all_loopback || !profile.ca_file.empty() ||
                                   !profile.server_name.empty() || !profile.cert_file.empty());
  if (!profile.ca_file.empty()) {
    ASSIGN_OR_RETURN(options.channel.authority, ReadCertificate(profile.ca_file));
  }
  const std::string secret = Variable("FAIRSHARE_TOKEN");
  const bool has_secret = !secret.empty() && given.token_file.empty();
  const bool takes_secret =
      has_secret && !(prefers_person_ && absl::StartsWith(secret, AppTokens::kPrefix));
  if (!takes_secret && !profile.token_file.empty()) {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(profile.token_file));
    ASSIGN_OR_RETURN(options.token, CheckedToken(text, profile.token_file));
  } else if ((takes_secret || !SignInHere(!profile.server.empty(), options)) && has_secret) {
    ASSIGN_OR_RETURN(options.token, CheckedToken(secret, "FAIRSHARE_TOKEN"));
  }
  RETURN_IF_ERROR(AddCertificate(profile, options));
  return options;
}

absl::StatusOr<ClientOptions> DaemonChoice::WithCertificate(
    absl::StatusOr<ClientOptions> options) const {
  if (options.ok()) RETURN_IF_ERROR(AddCertificate(given_, *options));
  return options;
}

}  // namespace fairshare
