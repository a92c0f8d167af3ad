// Signs Unix accounts in by the peer credentials of a local socket.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "api/client.h"
#include "base/files.h"
#include "fairshare/v1/node_service.pb.h"

namespace fairshare {

// $FAIRSHARE_LOGIN_DIR, or else that of the daemon or of the agent. Others cannot write there.
std::string LoginDirectory(bool of_agent);

// With no token.
v1::Login WayIn(const ClientOptions& way);

class LoginSocket {
 public:
  // Runs on the socket's thread, and only for ordinary accounts.
  using Voucher = std::function<absl::StatusOr<std::string>(
      const std::string& user, const std::vector<std::string>& groups)>;

  // `way` says how to reach the daemons. It fails if the directory cannot be written, or another
  // process answers for those daemons already.
  static absl::StatusOr<std::unique_ptr<LoginSocket>> Open(const std::string& directory,
                                                           v1::Login way, Voucher voucher);

  LoginSocket(std::string path, int listener, v1::Login way, Voucher voucher);
  LoginSocket(const LoginSocket&) = delete;
  LoginSocket& operator=(const LoginSocket&) = delete;
  ~LoginSocket();

 private:
  absl::StatusOr<std::string> SecretFor(int peer) const;
  void Serve() const;

  std::string path_;
  FileHandle listener_;
  v1::Login way_;
  Voucher voucher_;
  std::jthread thread_{[this] { Serve(); }};
};

// Asks this machine's sockets for a way to one of `addresses`, or to any daemon if there are none.
// If all refuse, it has a refusal and no secret.
std::optional<v1::Login> SignIn(const std::vector<std::string>& addresses);

}  // namespace fairshare
