#include "agent/tunnels.h"

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "agent/launch.h"
#include "agent/supervisor/protocol.h"
#include "base/signals.h"
#include "base/stopwatch.h"
#include "base/text.h"

namespace fairshare {

namespace {

using supervisor::SessionEnds;

constexpr size_t kMostTunnels = 4096;
constexpr timeval kPatienceForSupervisor{.tv_sec = 10};

void SendLast(Relay& relay, const absl::StatusOr<int>& outcome) {
  v1::Frame last;
  if (outcome.ok()) {
    last.set_exit_status(*outcome);
  } else {
    last.set_refusal(Printable(outcome.status().message()));
  }
  relay.Send(last);
}

supervisor::Launch WishOf(const v1::Opening& opening) {
  const v1::Exec& exec = opening.exec();
  supervisor::Launch wish{
      .arguments = {exec.arguments().begin(), exec.arguments().end()},
      .directory = exec.directory(),
      .input = exec.terminal() ? supervisor::kTerminal : supervisor::kPipe,
      .session = opening.has_signal() ? opening.signal().key_prefix() : exec.key(),
      .replaces_environment = exec.replaces_environment() ? 1 : 0,
      .signal = opening.signal().number(),
      .signals_command = opening.signal().to_command() ? 1 : 0,
      .signals_steps = opening.signal().to_steps() ? 1 : 0,
      .signals_descendants = opening.signal().to_descendants() ? 1 : 0};
  for (const auto& [name, value] : exec.environment())
    wish.environment.push_back(absl::StrCat(name, "=", value));
  if (exec.has_step()) AddStep(exec.step(), wish);
  return wish;
}

// The encoding would take what follows a NUL for another field.
absl::Status CheckNoNul(const supervisor::Launch& wish) {
  std::vector<std::string> texts = {wish.directory, wish.session};
  for (const auto* const more : {&wish.arguments, &wish.environment})
    texts.insert(texts.end(), more->begin(), more->end());
  const bool has_nul = std::ranges::any_of(
      texts, [](const std::string& text) { return absl::StrContains(text, '\0'); });
  return has_nul ? Invalid("the command has a NUL byte") : absl::OkStatus();
}

// The caller must close it.
absl::StatusOr<int> CallSupervisor(const Workplace& workplace, uint64_t allocation,
                                   const std::string& name) {
  const FileHandle folder(
      open(workplace.DirectoryOf(allocation).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const FileHandle listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = supervisor::SocketIn(folder.get(), name);
  const std::string order = supervisor::kSession + name;
  unlinkat(folder.get(), name.c_str(), 0);
  const std::unique_ptr<FileHandle> control = workplace.OpenControl(allocation);
  std::array<pollfd, 2> watched = {{{listener.get(), POLLIN}, {control->get(), 0}}};
  const bool is_answered =
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      listen(listener.get(), 1) == 0 && write(control->get(), order.data(), order.size()) > 0 &&
      poll(watched.data(), watched.size(), kPatienceForSupervisor.tv_sec * 1000) > 0 &&
      watched[0].revents != 0;
  unlinkat(folder.get(), name.c_str(), 0);
  if (!is_answered) return WrongState("its command has ended, or was started by an older release");
  return accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC);
}

// A supervisor's session, joined to a tunnel.
class SessionRelay {
 public:
  SessionRelay(Relay& relay, int socket, const SessionEnds& ends)
      : relay_(relay),
        socket_(socket),
        input_(ends[0]),
        output_(ends[1]),
        error_(ends[2]),
        count_(ends[3]) {}

  // Returns the exit status, or nothing if the tunnel broke or another has taken over.
  std::optional<int> Run(const v1::Opening& opening) {
    int64_t taken = 0;
    std::ignore = pread(count_.get(), &taken, sizeof taken, 0);
    relay_.Connect({is_terminal_ ? input_->get() : output_.get(), error_.get(), input_->get()}, 0,
                   taken);
    v1::Frame first;
    first.set_taken(taken);
    relay_.Send(first);
    Resize(opening.size());
    Tell(supervisor::kGoAhead);
    for (bool is_over = false; !is_over;) {
      // What it has left running may keep its output open.
      const auto frames = status_ ? relay_.Step(-1, absl::Milliseconds(100)) : relay_.Step(socket_);
      if (absl::IsOutOfRange(frames.status())) Tell(supervisor::kHangUp);
      if (!frames.ok()) return std::nullopt;
      for (const v1::Frame& frame : *frames) Obey(frame);
      if (std::exchange(taken, relay_.taken()) != relay_.taken())
        std::ignore = pwrite(count_.get(), &taken, sizeof taken, 0);
      if (relay_.is_drained()) EndInput();
      is_over = status_ && (relay_.has_sent_all() || (!relay_.found_bytes() && frames->empty()));
      if (!status_) ReadStatus(opening.has_exec());
    }
    return status_;
  }

  void Tell(char order) const { send(socket_, &order, 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

 private:
  void Resize(const v1::WindowSize& size) const {
    const winsize wanted{static_cast<uint16_t>(size.rows()), static_cast<uint16_t>(size.columns())};
    if (is_terminal_ && size.rows() > 0) ioctl(input_->get(), TIOCSWINSZ, &wanted);
  }

  void Obey(const v1::Frame& frame) const {
    Resize(frame.size());
    if (frame.signal() > 0 && frame.signal() <= kHighestSignal)
      Tell(static_cast<char>(frame.signal()));
  }

  void EndInput() {
    if (std::exchange(input_has_ended_, true)) return;
    if (is_terminal_) {
      std::ignore = write(input_->get(), "\x04", 1);
      return;
    }
    input_.reset();
    Tell(supervisor::kEndOfInput);
  }

  void ReadStatus(bool is_exec) {
    uint8_t byte = 0;
    const ssize_t size = recv(socket_, &byte, 1, MSG_DONTWAIT);
    if (size == 1) status_ = byte;
    if (size == 0 || (size < 0 && errno != EAGAIN))
      status_ = is_exec ? supervisor::kKilledBySignal + SIGKILL : 0;
  }

  Relay& relay_;
  int socket_;
  std::optional<FileHandle> input_;
  FileHandle output_;
  FileHandle error_;
  FileHandle count_;
  bool is_terminal_ = isatty(input_->get()) != 0;
  bool input_has_ended_ = false;
  std::optional<int> status_;
};

// A stream that is cancelled loses what has yet to leave.
bool AwaitClosing(Relay& relay) {
  absl::Status status;
  for (const Stopwatch watch; status.ok() && watch.elapsed() < absl::Minutes(1);)
    status = relay.Step(-1, absl::Seconds(1)).status();
  return absl::IsOutOfRange(status);
}

absl::Status ServeSession(Relay& relay, const Workplace& workplace, const v1::Opening& opening,
                          const std::string& name) {
  const supervisor::Launch wish = WishOf(opening);
  RETURN_IF_ERROR(CheckNoNul(wish));
  ASSIGN_OR_RETURN(const int called, CallSupervisor(workplace, opening.allocation_id(), name));
  const FileHandle socket(called);
  setsockopt(called, SOL_SOCKET, SO_RCVTIMEO, &kPatienceForSupervisor,
             sizeof kPatienceForSupervisor);
  const std::string bytes = supervisor::Encode(wish);
  const FileHandle file(memfd_create("wish", MFD_CLOEXEC));
  std::optional<SessionEnds> ends;
  if (write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
      supervisor::SendEnds(called, {file.get(), -1, -1, -1}))
    ends = supervisor::ReceiveEnds(called);
  if (!ends)
    return WrongState(opening.has_join() ? "its command takes no input" : "its command has ended");
  SessionRelay session(relay, called, *ends);
  const std::optional<int> status = opening.has_signal() ? 0 : session.Run(opening);
  if (!status) return absl::OkStatus();
  SendLast(relay, *status);
  if (AwaitClosing(relay)) session.Tell(supervisor::kHangUp);
  return absl::OkStatus();
}

absl::Status ServePort(Relay& relay, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(nullptr, absl::StrCat(port).c_str(), &hints, &found) != 0) found = nullptr;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  for (const addrinfo* at = found; at != nullptr; at = at->ai_next) {
    const FileHandle peer(socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    setsockopt(peer.get(), SOL_SOCKET, SO_SNDTIMEO, &kPatienceForSupervisor,
               sizeof kPatienceForSupervisor);
    if (connect(peer.get(), at->ai_addr, at->ai_addrlen) != 0) continue;
    relay.Send({});
    if (!RelaySocket(relay, peer.get()).ok()) return absl::OkStatus();
    SendLast(relay, 0);
    AwaitClosing(relay);
    return absl::OkStatus();
  }
  return WrongState("nothing listens at port ", port, " of its node");
}

}  // namespace

Tunnels::~Tunnels() {
  for (const Tunnel& tunnel : open_) tunnel.relay->Cancel();
}

void Tunnels::Open(Client& client, const v1::TunnelOrder& order) {
  open_.remove_if([](const Tunnel& tunnel) {
    return tunnel.work.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  if (open_.size() >= kMostTunnels) return;
  const auto relay = std::make_shared<Relay>(client.AnswerTunnel(order.id()));
  const auto serve = [relay, &workplace = workplace_, opening = order.opening(),
                      name = absl::StrFormat("%0*d", supervisor::kSessionDigits, ++last_socket_)] {
    const absl::Status status = opening.has_port() ? ServePort(*relay, opening.port())
                                                   : ServeSession(*relay, workplace, opening, name);
    if (!status.ok()) {
      SendLast(*relay, status);
      AwaitClosing(*relay);
    }
    relay->Cancel();
  };
  open_.push_back({relay, std::async(std::launch::async, serve)});
}

}  // namespace fairshare
