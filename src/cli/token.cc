#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "auth/credential.h"
#include "base/address.h"
#include "base/duration.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/join.h"
#include "cli/table.h"

namespace fairshare {
namespace {

struct CreateTokenFlags : QueryFlags {
  v1::CreateTokenRequest request;
  v1::Role role = v1::ROLE_USER;
  std::optional<absl::Duration> lifetime;
  bool vouches = false;
  std::string file;
};

struct RevokeFlags : QueryFlags {
  v1::RevokeTokenRequest request;
};

absl::StatusOr<v1::Role> ParseRole(const std::string& text) {
  for (int role = v1::ROLE_ADMIN; role <= v1::Role_MAX; ++role) {
    if (RoleName(static_cast<v1::Role>(role)) == absl::AsciiStrToLower(text))
      return static_cast<v1::Role>(role);
  }
  return Invalid(Quoted(text), " is not user, node, read-only, service or admin");
}

absl::StatusOr<absl::Duration> ParseExpiry(const std::string& text) {
  if (absl::EqualsIgnoreCase(text, "never")) return absl::InfiniteDuration();
  return ParseDuration(text);
}

std::string DateOf(double unix_seconds) {
  return absl::FormatTime("%Y-%m-%d %H:%M", absl::UnixEpoch() + absl::Seconds(unix_seconds),
                          absl::LocalTimeZone());
}

std::string TokensView(const v1::ListTokensResponse& list) {
  using enum Table::Column;
  Table table({{"ID", kText},
               {"NAME", kText},
               {"ROLE", kText},
               {"STATE", kText},
               {"CREATED", kText},
               {"EXPIRES", kText},
               {"GROUPS OR NODES", kText}});
  for (const v1::Token& token : list.tokens()) {
    const char* state =
        token.has_expires() && token.expires() <= UnixSeconds(absl::Now()) ? "expired" : "valid";
    if (token.revoked()) state = "revoked";
    table.Add(
        {token.id(), token.name(), RoleName(token.role()), state, DateOf(token.created()),
         token.has_expires() ? DateOf(token.expires()) : "never",
         absl::StrCat(
             absl::StrJoin(token.groups(), ","), absl::StrJoin(token.nodes(), ","),
             token.vouches() ? " (vouches)" : "",
             token.vouched_by().empty() ? "" : " (signed in on " + token.vouched_by() + ")")});
  }
  return table.Render();
}

std::string JoinLine(ClientOptions way, const v1::CreateTokenResponse& made,
                     const std::string& file) {
  // This client may be on the daemon's own machine, where the certificate gives its name for
  // others.
  if (const Address address = ParseAddress(way.addresses.front()).value();
      address.loopback && !way.channel.server_name.empty())
    way.addresses = {absl::StrCat(std::exchange(way.channel.server_name, {}), ":", address.port)};
  way.token = made.secret();
  const auto& nodes = made.token().nodes();
  const std::string name =
      nodes.size() == 1 && !nodes[0].ends_with('*') ? " --name " + ShellWord(nodes[0]) : "";
  if (file.empty())
    return absl::StrCat("FAIRSHARE_JOIN=", EncodeJoin(way), " fairshare agent", name);
  return absl::StrCat("fairshare agent", name, " --server ", absl::StrJoin(way.addresses, ","),
                      " --token-file ", ShellWord(file),
                      way.channel.authority.empty() ? "" : " --ca-file ca.crt");
}

absl::Status CreateToken(CreateTokenFlags& flags) {
  RETURN_IF_ERROR(CheckName("the token's name", flags.request.name()));
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  flags.request.set_role(flags.role);
  flags.request.set_vouches(flags.vouches);
  flags.request.set_retry_key(UniqueKey());
  flags.request.set_never_expires(flags.lifetime == absl::InfiniteDuration());
  if (flags.lifetime && !flags.request.never_expires())
    flags.request.set_lifetime_seconds(absl::ToDoubleSeconds(*flags.lifetime));
  ASSIGN_OR_RETURN(auto made, client.Call<v1::CreateTokenResponse>(flags.request));
  if (!flags.file.empty()) {
    if (absl::Status written = WritePrivateFile(flags.file, made.secret() + "\n"); !written.ok()) {
      v1::RevokeTokenRequest undo;
      undo.set_token(made.token().id());
      written.Update(client.Call<v1::RevokeTokenResponse>(undo).status());
      return written;
    }
    made.clear_secret();
  }
  std::cerr << "Made the " << RoleName(flags.role) << " token " << made.token().id() << " for "
            << Printable(made.token().name())
            << (made.token().has_expires() ? ", until " + DateOf(made.token().expires()) : "")
            << (flags.file.empty() ? ". It is shown only this once.\n"
                                   : ", in " + Printable(flags.file) + ".\n");
  if (flags.role == v1::ROLE_NODE)
    std::cerr << "To join a node, run there:\n"
              << Printable(JoinLine(client.options(), made, flags.file)) << "\n";
  flags.output.Print(made, [&] { return flags.file.empty() ? made.secret() + "\n" : ""; });
  return absl::OkStatus();
}

absl::Status ListTokens(const QueryFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListTokensResponse>(v1::ListTokensRequest()));
  flags.output.Print(list, [&] { return TokensView(list); });
  return absl::OkStatus();
}

absl::Status RevokeToken(const RevokeFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto revoked, client.Call<v1::RevokeTokenResponse>(flags.request));
  if (revoked.token().role() == v1::ROLE_USER)
    std::cerr
        << "Their other tokens and their apps go on. To shut them out: fairshare user disable "
        << Printable(ShellWord(revoked.token().name())) << "\n";
  flags.output.Print(revoked, [&] {
    return absl::StrCat("token ", revoked.token().id(), " of ", Printable(revoked.token().name()),
                        " is revoked\n");
  });
  return absl::OkStatus();
}

}  // namespace

void AddToken(CliCommand& root) {
  CliCommand group = root.Add("token", "Make, list and revoke tokens",
                              {"fairshare token create ana --groups research"});

  const auto making = std::make_shared<CreateTokenFlags>();
  CliCommand create =
      group.Add("create", "Make a token and print its secret",
                {"fairshare token create ana --groups research --expires 90d",
                 "fairshare token create rack-a --role node --nodes 'a-*' --file node.token"});
  create.Argument("NAME", *making->request.mutable_name(), "The user, or what the token is for")
      .Option("--role", "ROLE", Into(making->role, ParseRole),
              "user (default), node, read-only, service or admin")
      .Options("--groups", "G,...", IntoNames(*making->request.mutable_groups()),
               "The user's groups, for all their tokens; by default they stay")
      .Options("--nodes", "N,...", IntoNames(*making->request.mutable_nodes()),
               "The nodes that a node token speaks for; a name may end in * (NAME)")
      .Flag("--vouches", making->vouches,
            "Let those nodes sign in their ordinary Unix accounts, which then need no token")
      .Option("--expires", "TIME", Into(making->lifetime, ParseExpiry),
              "How long it lasts, or never (90d for a user, otherwise never)")
      .Option("--file", "FILE", making->file, "Write the secret to this private file instead");
  making->AddTo(create);
  create.Run([making] { return CreateToken(*making); });

  const auto listing = std::make_shared<QueryFlags>();
  CliCommand list =
      group.Add("list", "List tokens, without their secrets", {"fairshare token list"});
  listing->AddTo(list);
  list.Run([listing] { return ListTokens(*listing); });

  const auto revoking = std::make_shared<RevokeFlags>();
  CliCommand revoke = group.Add("revoke", "End a token at once", {"fairshare token revoke ana"});
  revoke.Argument("TOKEN", *revoking->request.mutable_token(), "Its id or name");
  revoking->AddTo(revoke);
  revoke.Run([revoking] { return RevokeToken(*revoking); });
}

}  // namespace fairshare
