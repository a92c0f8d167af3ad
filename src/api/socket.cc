#include "api/socket.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <system_error>

#include "absl/strings/strip.h"
#include "api/openssl.h"
#include "base/address.h"
#include "base/status.h"
#include "base/steady_clock.h"

namespace fairshare {
namespace {

constexpr size_t kReadBytes = size_t{16} << 10;

absl::Status SocketFailure(int error) {
  return absl::UnavailableError(std::generic_category().message(error));
}

std::string WithoutBrackets(absl::string_view host) {
  return std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
}

bool Trust(SSL_CTX* context, const std::string& authorities) {
  // As for gRPC, one that is given need not be a root.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
  const Bio pem = BioOver(authorities);
  while (const Certificate authority = NextCertificate(pem)) {
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) != 1) return false;
  }
  return true;
}

bool Present(SSL_CTX* context, const ChannelOptions& options) {
  if (options.certificate.empty()) return true;
  const Bio pem = BioOver(options.certificate);
  if (SSL_CTX_use_certificate(context, NextCertificate(pem).get()) != 1) return false;
  while (const Certificate issuer = NextCertificate(pem)) {
    if (SSL_CTX_add1_chain_cert(context, issuer.get()) != 1) return false;
  }
  return SSL_CTX_use_PrivateKey(context, ParseKey(options.key).get()) == 1;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Socket>> Socket::Open(const std::string& address,
                                                     const ChannelOptions& options,
                                                     absl::Duration patience) {
  const absl::StatusOr<Address> parsed = ParseAddress(address);
  if (!parsed.ok()) return absl::UnavailableError(parsed.status().message());
  const std::string host = WithoutBrackets(parsed->host);
  const addrinfo wish{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error =
          getaddrinfo(host.c_str(), absl::StrCat(parsed->port).c_str(), &wish, &first))
    return absl::UnavailableError(gai_strerror(error));
  const std::unique_ptr<addrinfo, Freeing<freeaddrinfo>> found(first);
  int error = 0;
  for (const addrinfo* peer = first; peer != nullptr; peer = peer->ai_next) {
    const int descriptor = socket(peer->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    error = errno;
    if (descriptor < 0) continue;
    auto opened = std::make_unique<Socket>(descriptor, patience);
    error = connect(descriptor, peer->ai_addr, peer->ai_addrlen) == 0 ? 0 : errno;
    socklen_t size = sizeof error;
    if (error == EINPROGRESS && opened->IsReady(POLLOUT, patience))
      getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) continue;
    const int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (options.tls) {
      const std::string name =
          options.server_name.empty() ? host : WithoutBrackets(options.server_name);
      RETURN_IF_ERROR(opened->StartTls(options, std::string(absl::StripSuffix(name, "."))));
    }
    return opened;
  }
  return SocketFailure(error == EINPROGRESS ? ETIMEDOUT : error);
}

bool Socket::IsReady(int16_t events, absl::Duration wait) const {
  const absl::Time until = SteadyNow() + wait;
  pollfd watched{.fd = handle_.get(), .events = events};
  while (true) {
    const timespec left = absl::ToTimespec(std::max(until - SteadyNow(), absl::ZeroDuration()));
    const int ready = ppoll(&watched, 1, &left, nullptr);
    if (ready >= 0 || errno != EINTR) return ready != 0;
  }
}

absl::Status Socket::SendPlain(absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(handle_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return SocketFailure(errno);
    if (sent < 0 && !IsReady(POLLOUT, patience_)) return SocketFailure(ETIMEDOUT);
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return absl::OkStatus();
}

absl::StatusOr<absl::string_view> Socket::ReceivePlain(absl::Duration wait) {
  if (!IsReady(POLLIN, wait)) return absl::string_view();
  received_.resize(kReadBytes);
  const ssize_t size = recv(handle_.get(), received_.data(), received_.size(), 0);
  if (size == 0) return absl::UnavailableError("the connection was closed");
  if (size < 0) return SocketFailure(errno);
  return absl::string_view(received_.data(), size);
}

// OpenSSL works on buffers, as its own writes to a closed socket would raise SIGPIPE.
absl::Status Socket::StartTls(const ChannelOptions& options, const std::string& host) {
  constexpr absl::string_view kHttp2 = "\x02h2";
  const std::unique_ptr<SSL_CTX, Freeing<SSL_CTX_free>> context(SSL_CTX_new(TLS_client_method()));
  if (context == nullptr || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1 ||
      !Trust(context.get(), options.authority) || !Present(context.get(), options))
    return TlsFailure();
  tls_.reset(SSL_new(context.get()), SSL_free);
  SSL_set_bio(tls_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_verify(tls_.get(), SSL_VERIFY_PEER, nullptr);
  SSL_set_alpn_protos(tls_.get(), reinterpret_cast<const unsigned char*>(kHttp2.data()),
                      kHttp2.size());
  const bool is_ip = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_.get()), host.c_str()) == 1;
  // OpenSSL would take an empty name for any, and one that starts with a dot for a whole domain.
  if (!is_ip && (host.empty() || host[0] == '.' || SSL_set1_host(tls_.get(), host.c_str()) != 1 ||
                 SSL_set_tlsext_host_name(tls_.get(), host.c_str()) != 1))
    return TlsFailure();
  while (true) {
    ERR_clear_error();
    const int error = SSL_get_error(tls_.get(), SSL_connect(tls_.get()));
    if (error == SSL_ERROR_NONE) return absl::OkStatus();
    if (error != SSL_ERROR_WANT_READ) return TlsFailure();
    ASSIGN_OR_RETURN(const bool has_come, ReceiveEncrypted(patience_));
    if (!has_come) return SocketFailure(ETIMEDOUT);
  }
}

absl::Status Socket::TlsFailure() const {
  const int64_t verdict = tls_ == nullptr ? X509_V_OK : SSL_get_verify_result(tls_.get());
  const char* const reason = verdict == X509_V_OK ? ERR_reason_error_string(ERR_peek_last_error())
                                                  : X509_verify_cert_error_string(verdict);
  return absl::UnavailableError(
      absl::StrCat("TLS: ", reason == nullptr ? "the connection was closed" : reason));
}

absl::Status Socket::SendEncrypted() {
  BIO* const waiting = SSL_get_wbio(tls_.get());
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(waiting, &data));
  absl::Status sent = SendPlain({data, size});
  BIO_reset(waiting);
  return sent;
}

absl::StatusOr<bool> Socket::ReceiveEncrypted(absl::Duration wait) {
  RETURN_IF_ERROR(SendEncrypted());
  ASSIGN_OR_RETURN(const absl::string_view bytes, ReceivePlain(wait));
  BIO_write(SSL_get_rbio(tls_.get()), bytes.data(), static_cast<int>(bytes.size()));
  return !bytes.empty();
}

absl::Status Socket::Send(absl::string_view bytes) {
  if (tls_ == nullptr || bytes.empty()) return SendPlain(bytes);
  ERR_clear_error();
  if (SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())) <= 0) return TlsFailure();
  return SendEncrypted();
}

absl::StatusOr<absl::string_view> Socket::Receive(absl::Duration wait) {
  if (tls_ == nullptr) return ReceivePlain(wait);
  received_.resize(kReadBytes);
  while (true) {
    ERR_clear_error();
    const int size = SSL_read(tls_.get(), received_.data(), kReadBytes);
    if (size > 0) return absl::string_view(received_.data(), size);
    if (SSL_get_error(tls_.get(), size) != SSL_ERROR_WANT_READ) return TlsFailure();
    ASSIGN_OR_RETURN(const bool has_come, ReceiveEncrypted(wait));
    if (!has_come) return absl::string_view();
  }
}

}  // namespace fairshare
