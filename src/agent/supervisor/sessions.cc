#include "agent/supervisor/sessions.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <tuple>
#include <utility>

namespace fairshare::supervisor {

namespace {

void Close(int& descriptor) {
  if (descriptor >= 0) close(std::exchange(descriptor, -1));
}

void SendStatus(int socket, int status) {
  const auto byte = static_cast<uint8_t>(status);
  send(socket, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::string NameOf(const std::string& variable) { return variable.substr(0, variable.find('=')); }

}  // namespace

Standard Sessions::MakeEnds(Session& session, int64_t input, bool with_output) const {
  Standard standard = {-1, -1, -1};
  session.ends[3] = memfd_create("taken", MFD_CLOEXEC);
  session.is_terminal = input == kTerminal;
  if (session.is_terminal) {
    const int master = session.ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    unlockpt(master);
    standard[0] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    standard[1] = fcntl(standard[0], F_DUPFD_CLOEXEC, 0);
    standard[2] = fcntl(standard[0], F_DUPFD_CLOEXEC, 0);
  }
  for (size_t stream = 0; !session.is_terminal && stream < (with_output ? standard.size() : 1);
       ++stream) {
    std::array<int, 2> pipe = {-1, -1};
    std::ignore = pipe2(pipe.data(), O_CLOEXEC);
    standard[stream] = pipe[stream == 0 ? 0 : 1];
    session.ends[stream] = pipe[stream == 0 ? 1 : 0];
    fcntl(session.ends[stream], F_SETFL, O_NONBLOCK);
  }
  // Or the command could not open /dev/stdin and the like.
  for (const int end : standard) std::ignore = fchown(end, launch_.user, -1);
  return standard;
}

Standard Sessions::OpenOwnInput() {
  return launch_.input == kNoInput ? Standard{-1, -1, -1}
                                   : MakeEnds(sessions_[""], launch_.input, /*with_output=*/false);
}

// As the allocation's own command, but for what the wish says. What the node has set comes last,
// and so wins.
Launch Sessions::Completed(Launch wish) const {
  Launch launch = launch_;
  const auto is_own = [&](const std::string& variable) {
    return std::ranges::count(launch_.own_variables, NameOf(variable)) > 0;
  };
  if (wish.replaces_environment != 0) launch.environment.clear();
  std::ranges::copy_if(wish.environment, std::back_inserter(launch.environment),
                       std::not_fn(is_own));
  std::ranges::copy_if(launch_.environment, std::back_inserter(launch.environment), is_own);
  launch.arguments = std::move(wish.arguments);
  launch.directory = std::move(wish.directory);
  launch.starter = std::move(wish.starter);
  launch.session = std::move(wish.session);
  launch.input = wish.input;
  launch.is_idle = 0;
  return launch;
}

std::optional<Launch> Sessions::Answer(const std::string& socket_name) {
  int agent = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_un address = SocketIn(kDirectoryDescriptor, socket_name);
  const timeval patience{.tv_sec = 1};
  setsockopt(agent, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  std::optional<SessionEnds> given;
  if (connect(agent, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    given = ReceiveEnds(agent);
  const Launch wish = Decode(given ? ContentOf((*given)[0]) : "");
  if (given) close((*given)[0]);
  if (!given || wish.signal != 0 || (wish.session.empty() && !sessions_.contains(""))) {
    if (wish.signal != 0) SendEnds(agent, kNoEnds);
    Close(agent);
    return wish.signal == 0 ? std::nullopt : std::optional(wish);
  }
  const auto [known, is_new] = sessions_.try_emplace(wish.session);
  Session& session = known->second;
  if (is_new) {
    Standard standard = MakeEnds(session, wish.input, /*with_output=*/true);
    const bool has_ends = std::ranges::count(standard, -1) == 0;
    session.process = has_ends ? std::max(0, start_(Completed(wish), standard)) : 0;
    if (session.process == 0) session.status = kCannotRun;
    for (int& end : standard) Close(end);
  }
  Close(session.socket);
  session.socket = agent;
  SendEnds(agent, session.ends);
  if (session.status) SendStatus(agent, *session.status);
  return std::nullopt;
}

void Sessions::Watch(std::vector<pollfd>& sources) const {
  for (const auto& [key, session] : sessions_) {
    if (session.socket >= 0) sources.push_back({session.socket, POLLIN});
  }
}

void Sessions::Obey(const std::string& key, Session& session, char order) {
  if (order == kGoAhead) {
    has_been_joined_ |= key.empty();
  } else if (order == kEndOfInput) {
    if (!session.is_terminal) Close(session.ends[0]);
  } else if (order == kHangUp && !key.empty()) {
    if (session.process != 0) kill(-session.process, session.is_terminal ? SIGHUP : SIGKILL);
    for (int& end : session.ends) Close(end);
  } else if (order != kHangUp && session.process != 0) {
    kill(-session.process, order);
  }
}

void Sessions::Obey() {
  for (auto& [key, session] : sessions_) {
    if (session.socket < 0) continue;
    char order = 0;
    ssize_t size = 0;
    while ((size = recv(session.socket, &order, 1, MSG_DONTWAIT)) == 1) Obey(key, session, order);
    if (size == 0 || errno != EAGAIN) Close(session.socket);
  }
  std::erase_if(sessions_, [](const auto& entry) {
    return entry.second.status && entry.second.socket < 0 && entry.second.ends == kNoEnds;
  });
}

void Sessions::NoteExit(pid_t process, int status) {
  for (auto& [key, session] : sessions_) {
    if (session.process != process) continue;
    session.process = 0;
    session.status = status;
    SendStatus(session.socket, status);
  }
}

std::vector<pid_t> Sessions::processes(const std::string& key_prefix) const {
  std::vector<pid_t> running;
  for (const auto& [key, session] : sessions_) {
    if (session.process != 0 && key.starts_with(key_prefix)) running.push_back(session.process);
  }
  return running;
}

}  // namespace fairshare::supervisor
