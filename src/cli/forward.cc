#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "api/relay.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "client/lookup.h"

namespace fairshare {

namespace {

struct ForwardFlags {
  std::string app;
  std::string ports;
  std::vector<int64_t> indexes;
  ServerFlags server;
};

// It is looked up for each connection, as the work may have moved to another node.
absl::Status ForwardConnection(Client client, uint64_t app, const std::vector<int64_t>& indexes,
                               int port, int socket) {
  ASSIGN_OR_RETURN(const v1::App now, FindApp(client, absl::StrCat(app)));
  ASSIGN_OR_RETURN(const std::vector<v1::Allocation> running, FindRunning(client, now, indexes));
  v1::Opening opening;
  opening.set_app_id(app);
  opening.set_allocation_id(running.front().id());
  opening.set_port(port);
  Relay relay(client.OpenTunnel(opening));
  const absl::Status status = RelaySocket(relay, socket);
  // Until the node closes, some of what was sent may be on its way.
  for (bool is_over = !status.ok() || relay.is_blocked() || relay.has_heard_last(); !is_over;) {
    is_over = !relay.Step().ok() || relay.has_heard_last();
  }
  return absl::IsOutOfRange(status) ? absl::OkStatus() : status;
}

// Loopback is open to every account of this machine, and the tunnel is only for this one.
bool IsOwnConnection(const sockaddr_in& peer, int port) {
  const std::string ends = absl::StrFormat("%08X:%04X %08X:%04X", peer.sin_addr.s_addr,
                                           ntohs(peer.sin_port), htonl(INADDR_LOOPBACK), port);
  const std::string mapped =
      absl::StrFormat("%08X:%04X 0000000000000000%08X%08X:%04X", peer.sin_addr.s_addr,
                      ntohs(peer.sin_port), htonl(0xFFFF), htonl(INADDR_LOOPBACK), port);
  constexpr size_t kUserColumn = 7;
  for (const char* const table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream file(table);
    for (std::string line; std::getline(file, line);) {
      if (!absl::StrContains(line, ends) && !absl::StrContains(line, mapped)) continue;
      const std::vector<std::string> columns = absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (columns.size() > kUserColumn && columns[kUserColumn] == absl::StrCat(geteuid()))
        return true;
    }
  }
  return false;
}

absl::Status Forward(const ForwardFlags& flags) {
  const std::vector<std::string> ports = absl::StrSplit(flags.ports, absl::MaxSplits(':', 1));
  ASSIGN_OR_RETURN(const int64_t local, ParseInteger(ports.front(), 0, limits::kHighestPort));
  ASSIGN_OR_RETURN(const int64_t remote, ParseInteger(ports.back(), 1, limits::kHighestPort));
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  ASSIGN_OR_RETURN(const std::vector<v1::Allocation> running,
                   FindRunning(client, app, flags.indexes));
  // A first tunnel finds out whether the caller may. The port need not be open yet.
  v1::Opening trial;
  trial.set_app_id(app.id());
  trial.set_allocation_id(running.front().id());
  trial.set_port(static_cast<int>(remote));
  v1::Frame answer;
  RETURN_IF_ERROR(client.OpenTunnel(trial)->Read(answer));
  std::signal(SIGPIPE, SIG_IGN);
  const FileHandle listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(local), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int yes = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    return WrongState(FileError("listen at port", ports.front()).message(),
                      "; choose another, as in 0:", remote, " for any free one");
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  const int port = ntohs(address.sin_port);
  std::cout << "127.0.0.1:" << port << " leads to port " << remote << " of app " << app.id()
            << ", until Ctrl-C\n"
            << std::flush;
  while (true) {
    const auto peer = std::make_shared<FileHandle>(
        accept4(listener.get(), reinterpret_cast<sockaddr*>(&address), &size, SOCK_CLOEXEC));
    if (peer->get() < 0 || !IsOwnConnection(address, port)) continue;
    std::thread([=, id = app.id(), indexes = flags.indexes] {
      const absl::Status status =
          ForwardConnection(client, id, indexes, static_cast<int>(remote), peer->get());
      if (!status.ok()) std::cerr << absl::StrCat("fairshare: ", Printable(status.message()), "\n");
    }).detach();
  }
}

}  // namespace

void AddForward(CliCommand& root) {
  const auto flags = std::make_shared<ForwardFlags>();
  CliCommand command =
      root.Add("forward", "Reach a port of a running app from this machine",
               {"fairshare forward notebook 8888", "fairshare forward notebook 9000:8888"});
  command.Argument("APP", flags->app, "Its id or name")
      .Argument("PORT", flags->ports, "The port on its node, or LOCAL:PORT for another one here")
      .Option("--index", "I", Into(flags->indexes, ParseIndexes),
              "By default the lowest that runs");
  flags->server.AddTo(command);
  command.Run([flags] { return Forward(*flags); });
}

}  // namespace fairshare
