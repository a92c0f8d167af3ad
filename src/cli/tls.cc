#include <unistd.h>

#include <array>
#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "api/certificates.h"
#include "base/address.h"
#include "base/duration.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/commands.h"
#include "store/data_directory.h"

namespace fairshare {
namespace {

constexpr absl::Duration kYear = absl::Hours(24 * 365);
constexpr absl::Duration kAuthorityLifetime = absl::Hours(24 * 365 * 20);

struct TlsFlags {
  std::string data_directory = DefaultDataDirectory();
  absl::Duration lifetime = 2 * kYear;
  std::vector<std::string> hosts;
  bool renew = false;
  std::string client;
  std::string out = ".";
};

absl::StatusOr<absl::Duration> ParseLifetime(const std::string& text) {
  ASSIGN_OR_RETURN(const absl::Duration lifetime, ParseDuration(text));
  if (lifetime < absl::Minutes(1)) return Invalid(Quoted(text), " is shorter than a minute");
  return lifetime;
}

absl::Status WriteIdentity(const std::string& stem, const Identity& identity) {
  RETURN_IF_ERROR(WritePrivateFile(stem + ".key", identity.key));
  RETURN_IF_ERROR(WritePrivateFile(stem + ".crt", identity.certificate));
  std::cout << Printable(stem) << ".crt\n" << Printable(stem) << ".key\n";
  return absl::OkStatus();
}

absl::Status InitTls(TlsFlags& flags) {
  const std::string directory = flags.data_directory + "/tls";
  const bool has_authority = Exists(directory + "/ca.crt") || Exists(directory + "/ca.key");
  if (Exists(directory + "/server.crt") && !flags.renew) {
    return WrongState(
        Printable(directory),
        " already has certificates; --renew replaces the daemon's and keeps the authority");
  }
  // Clients that use one of the old names would otherwise be shut out at once.
  if (const auto old = ReadFile(directory + "/server.crt"); old.ok() && flags.hosts.empty())
    flags.hosts = HostsOf(*old);
  for (const std::string& host :
       std::vector<std::string>{"localhost", "127.0.0.1", "::1", HostName()}) {
    if (std::ranges::count(flags.hosts, host) == 0) flags.hosts.push_back(host);
  }

  ASSIGN_OR_RETURN(const Identity authority,
                   has_authority ? ReadIdentity(directory + "/ca.crt", directory + "/ca.key")
                                 : MakeAuthority(kAuthorityLifetime));
  ASSIGN_OR_RETURN(const Identity server, IssueForServer(authority, flags.hosts, flags.lifetime));
  ASSIGN_OR_RETURN(const Identity local_client,
                   IssueForClient(authority, "local client", flags.lifetime));
  RETURN_IF_ERROR(MakePrivateDirectory(flags.data_directory));
  RETURN_IF_ERROR(MakePrivateDirectory(directory));
  if (!has_authority) RETURN_IF_ERROR(WriteIdentity(directory + "/ca", authority));
  RETURN_IF_ERROR(WriteIdentity(directory + "/client", local_client));
  RETURN_IF_ERROR(WriteIdentity(directory + "/server", server));
  std::cerr << "A daemon that has TLS on takes these within seconds, and any other at its next "
               "start. They are valid for "
            << absl::StrJoin(flags.hosts, ", ")
            << ".\nGive clients a copy of ca.crt, and never ca.key.\n";
  return absl::OkStatus();
}

absl::Status IssueClient(const TlsFlags& flags) {
  RETURN_IF_ERROR(CheckName("the client's name", flags.client));
  if (flags.client.find('/') != std::string::npos)
    return Invalid("the client's name is also a file name, so it cannot have a /");
  const std::string stem = std::filesystem::path(flags.out) / flags.client;
  if (Exists(stem + ".key") || Exists(stem + ".crt"))
    return WrongState(Printable(stem), ".crt or its key already exists");
  const std::string authority_stem = flags.data_directory + "/tls/ca";
  if (!Exists(authority_stem + ".crt"))
    return WrongState(Printable(authority_stem), ".crt is missing; run `fairshare tls init` first");
  ASSIGN_OR_RETURN(const Identity authority,
                   ReadIdentity(authority_stem + ".crt", authority_stem + ".key"));
  ASSIGN_OR_RETURN(const Identity client, IssueForClient(authority, flags.client, flags.lifetime));
  RETURN_IF_ERROR(MakePrivateDirectory(flags.out));
  return WriteIdentity(stem, client);
}

}  // namespace

void AddTls(CliCommand& root) {
  CliCommand group =
      root.Add("tls", "Make certificates", {"fairshare tls init --hosts scheduler.example.org"});
  const auto flags = std::make_shared<TlsFlags>();
  const auto add_hosts = [flags](const std::string& text) {
    for (const absl::string_view host : absl::StrSplit(text, ','))
      flags->hosts.emplace_back(absl::StripAsciiWhitespace(host));
    return absl::OkStatus();
  };
  CliCommand init =
      group.Add("init", "Make an authority and the daemon's certificate, in the data directory",
                {"fairshare tls init --hosts scheduler.example.org,192.0.2.10"});
  init.Options(
          "--hosts", "H,...", add_hosts,
          "Names and addresses that clients will use, besides this machine's name and loopback")
      .Flag("--renew", flags->renew, "Replace the daemon's certificate, under the same authority")
      .Run([flags] { return InitTls(*flags); });
  CliCommand client = group.Add("client", "Make NAME.crt and NAME.key for a client",
                                {"fairshare tls client ana --out /tmp/for-ana"});
  client.Argument("NAME", flags->client, "Whose it is")
      .Option("--out", "DIR", flags->out, "Where to write them")
      .Run([flags] { return IssueClient(*flags); });
  for (CliCommand* const command : {&init, &client}) {
    command->Option("--data-dir", "DIR", flags->data_directory, "The daemon's data directory")
        .Option("--expires", "TIME", Into(flags->lifetime, ParseLifetime),
                "How long the certificate lasts (730d)");
  }
}

}  // namespace fairshare
