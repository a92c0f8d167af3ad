#include "api/login.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "base/accounts.h"
#include "base/address.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

constexpr absl::string_view kSocketPrefix = "login-";

sockaddr_un SocketAt(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(std::data(address.sun_path), sizeof address.sun_path - 1);
  return address;
}

std::optional<v1::Login> AskSocket(const std::string& path) {
  const FileHandle peer(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = SocketAt(path);
  const timeval patience{.tv_sec = 30};
  setsockopt(peer.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  v1::Login login;
  if (connect(peer.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      !login.ParseFromFileDescriptor(peer.get()) || login.addresses().empty())
    return std::nullopt;
  return login;
}

bool LeadsTo(const v1::Login& login, const std::string& asked) {
  const Address wanted = ParseAddress(asked).value_or(Address());
  return std::ranges::any_of(login.addresses(), [&](const std::string& text) {
    const Address offered = ParseAddress(text).value_or(Address());
    return offered.port == wanted.port &&
           (offered.host == wanted.host || (offered.loopback && wanted.loopback) ||
            (!login.server_name().empty() && login.server_name() == wanted.host));
  });
}

}  // namespace

std::string LoginDirectory(bool of_agent) {
  if (std::string given = Variable("FAIRSHARE_LOGIN_DIR"); !given.empty()) return given;
  return of_agent ? "/run/fairshare-agent" : "/run/fairshare";
}

v1::Login WayIn(const ClientOptions& way) {
  v1::Login login;
  login.mutable_addresses()->Assign(way.addresses.begin(), way.addresses.end());
  login.set_tls(way.channel.tls);
  login.set_authority(way.channel.authority);
  login.set_server_name(way.channel.server_name);
  return login;
}

absl::StatusOr<std::unique_ptr<LoginSocket>> LoginSocket::Open(const std::string& directory,
                                                               v1::Login way, Voucher voucher) {
  constexpr mode_t kReadable = 0755;
  ASSIGN_OR_RETURN(const Address first, ParseAddress(way.addresses(0)));
  const std::string path = absl::StrCat(directory, "/", kSocketPrefix, first.port);
  if (mkdir(directory.c_str(), kReadable) == 0) chmod(directory.c_str(), kReadable);
  if (AskSocket(path))
    return absl::AlreadyExistsError("another process answers at " + Printable(path));
  unlink(path.c_str());
  const sockaddr_un address = SocketAt(path);
  const FileHandle listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (path.size() >= sizeof address.sun_path)
    return Invalid(Printable(path), " is too long for a socket");
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(path.c_str(), DEFFILEMODE) != 0 || listen(listener.get(), SOMAXCONN) != 0)
    return FileError("listen at", path);
  return std::make_unique<LoginSocket>(path, fcntl(listener.get(), F_DUPFD_CLOEXEC, 0),
                                       std::move(way), std::move(voucher));
}

LoginSocket::LoginSocket(std::string path, int listener, v1::Login way, Voucher voucher)
    : path_(std::move(path)),
      listener_(listener),
      way_(std::move(way)),
      voucher_(std::move(voucher)) {}

LoginSocket::~LoginSocket() {
  unlink(path_.c_str());
  shutdown(listener_.get(), SHUT_RDWR);
}

absl::StatusOr<std::string> LoginSocket::SecretFor(int peer) const {
  ucred who{};
  socklen_t size = sizeof who;
  if (getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &who, &size) != 0)
    return FileError("identify the caller at", path_);
  const std::optional<UnixAccount> account = FindAccount(who.uid);
  if (!account || !account->is_ordinary())
    return WrongState("only ordinary accounts sign in without a token");
  std::vector<std::string> groups;
  for (const gid_t group : GroupsOf(*account)) {
    std::string name = GroupName(group);
    if (CheckName("", name).ok() && groups.size() < limits::kGroups)
      groups.push_back(std::move(name));
  }
  RETURN_IF_ERROR(CheckName("the account's name", account->name));
  return voucher_(account->name, groups);
}

void LoginSocket::Serve() const {
  while (true) {
    const FileHandle peer(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (peer.get() < 0 && errno == EINVAL) return;
    v1::Login login = way_;
    const absl::StatusOr<std::string> secret = SecretFor(peer.get());
    login.set_secret(secret.value_or(""));
    login.set_refusal(std::string(secret.status().message()));
    const std::string bytes = login.SerializeAsString();
    send(peer.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
}

std::optional<v1::Login> SignIn(const std::vector<std::string>& addresses) {
  std::optional<v1::Login> refusal;
  for (const bool of_agent : {false, true}) {
    std::error_code ignored;
    const std::set<std::filesystem::path> paths(
        std::filesystem::directory_iterator(LoginDirectory(of_agent), ignored), {});
    for (const std::filesystem::path& path : paths) {
      const std::optional<v1::Login> login =
          absl::StartsWith(path.filename().string(), kSocketPrefix) ? AskSocket(path)
                                                                    : std::nullopt;
      if (!login ||
          !(addresses.empty() || std::ranges::any_of(addresses, [&](const std::string& asked) {
              return LeadsTo(*login, asked);
            })))
        continue;
      if (!login->secret().empty()) return login;
      refusal = login;
    }
  }
  return refusal;
}

}  // namespace fairshare
