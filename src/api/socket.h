// A TCP connection, with TLS if asked, that waits in its caller's thread. For one thread at a time.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "api/channel_options.h"
#include "base/files.h"

struct ssl_st;

namespace fairshare {

// It trusts only the authority that it is given. Every failure is UNAVAILABLE.
class Socket {
 public:
  // `patience` is how long connecting, and later each send, may stand still.
  static absl::StatusOr<std::unique_ptr<Socket>> Open(const std::string& address,
                                                      const ChannelOptions& options,
                                                      absl::Duration patience);
  Socket(int descriptor, absl::Duration patience) : handle_(descriptor), patience_(patience) {}

  absl::Status Send(absl::string_view bytes);
  // Empty if nothing came in that time. It is good until the next call.
  absl::StatusOr<absl::string_view> Receive(absl::Duration wait);

 private:
  bool IsReady(int16_t events, absl::Duration wait) const;
  absl::Status SendPlain(absl::string_view bytes);
  absl::StatusOr<absl::string_view> ReceivePlain(absl::Duration wait);
  absl::Status StartTls(const ChannelOptions& options, const std::string& host);
  absl::Status SendEncrypted();
  // False if nothing came in that time.
  absl::StatusOr<bool> ReceiveEncrypted(absl::Duration wait);
  absl::Status TlsFailure() const;

  FileHandle handle_;
  absl::Duration patience_;
  std::shared_ptr<ssl_st> tls_;
  std::string received_;
};

}  // namespace fairshare
