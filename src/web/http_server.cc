#include "web/http_server.h"

#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "absl/strings/strip.h"
#include "base/address.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

constexpr unsigned kIdleConnectionSeconds = 20;
// gRPC takes nothing older either.
constexpr const char* kTlsVersions = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";

constexpr std::array<std::pair<const char*, const char*>, 5> kHeadersOfAll = {{
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
}};

// A socket that listens, which the caller must close.
absl::StatusOr<int> ListenAt(const Address& address) {
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string where = Printable(absl::StrCat(address.host, ":", address.port));
  if (const int error =
          getaddrinfo(host.c_str(), absl::StrCat(address.port).c_str(), &hints, &found))
    return Invalid("cannot serve HTTP on ", where, ": ", gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  const FileHandle listener(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // As for gRPC, "every interface" does not need IPv6.
  if (listener.get() < 0 && host == "::")
    return ListenAt({.host = "0.0.0.0", .port = address.port});
  const int yes = 1;
  if (listener.get() < 0 ||
      setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(listener.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    return FileError("serve HTTP on", where);
  return fcntl(listener.get(), F_DUPFD_CLOEXEC, 0);
}

absl::string_view HeaderOf(MHD_Connection* connection, const char* name) {
  return absl::NullSafeStringView(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name));
}

MHD_Result TakeArgument(void* request, MHD_ValueKind /*kind*/, const char* name,
                        const char* value) {
  static_cast<HttpRequest*>(request)->arguments[name] = value == nullptr ? "" : value;
  return MHD_YES;
}

gnutls_session_t SessionOf(MHD_Connection* connection) {
  return static_cast<gnutls_session_t>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
}

// libmicrohttpd asks for a client's certificate, but leaves it to us to look at it.
bool HasTrustedCertificate(MHD_Connection* connection) {
  std::string purpose = GNUTLS_KP_TLS_WWW_CLIENT;
  gnutls_typed_vdata_st wanted{GNUTLS_DT_KEY_PURPOSE_OID,
                               reinterpret_cast<unsigned char*>(purpose.data()), 0};
  unsigned faults = 0;
  return gnutls_certificate_verify_peers(SessionOf(connection), &wanted, 1, &faults) == 0 &&
         faults == 0;
}

MHD_Result Respond(MHD_Connection* connection, HttpResponse response) {
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> out(
      MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                      MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (out == nullptr) return MHD_NO;
  const auto add = [&](const char* name, const char* value) {
    MHD_add_response_header(out.get(), name, value);
  };
  add("Content-Type", response.type.c_str());
  for (const auto& [name, value] : kHeadersOfAll) add(name, value);
  if (response.status == MHD_HTTP_UNAUTHORIZED) add("WWW-Authenticate", "Bearer");
  if (response.status == MHD_HTTP_METHOD_NOT_ALLOWED) add("Allow", "GET, HEAD");
  return MHD_queue_response(connection, response.status, out.get());
}

class MicroHttpServer final : public HttpServer {
 public:
  MicroHttpServer(const DaemonOptions& daemon, Handler handler)
      : tls_(daemon.tls),
        client_authority_(daemon.client_authority),
        certificate_file_(daemon.certificate_file),
        key_file_(daemon.key_file),
        client_authority_file_(daemon.client_authority_file),
        handler_(std::move(handler)) {}
  ~MicroHttpServer() override {
    if (server_ != nullptr) MHD_stop_daemon(server_);
  }

  absl::Status Listen(const Address& address) {
    ASSIGN_OR_RETURN(const int listener, ListenAt(address));
    std::vector<MHD_OptionItem> options = {
        {MHD_OPTION_LISTEN_SOCKET, listener, nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, limits::kHttpConnections, nullptr},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, limits::kHttpConnectionsPerAddress, nullptr},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, limits::kHttpRequestBytes, nullptr},
        {MHD_OPTION_CONNECTION_TIMEOUT, kIdleConnectionSeconds, nullptr}};
    std::string versions = kTlsVersions;
    if (tls_) {
      options.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, tls_->certificate.data()});
      options.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, tls_->key.data()});
      options.push_back({MHD_OPTION_HTTPS_PRIORITIES, 0, versions.data()});
      options.push_back(
          {MHD_OPTION_NOTIFY_CONNECTION, reinterpret_cast<intptr_t>(&OnConnection), this});
    }
    if (!client_authority_.empty())
      options.push_back({MHD_OPTION_HTTPS_MEM_TRUST, 0, client_authority_.data()});
    options.push_back({MHD_OPTION_END, 0, nullptr});
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                           MHD_USE_ITC | (tls_ ? MHD_USE_TLS : MHD_NO_FLAG);
    server_ = MHD_start_daemon(flags, 0, nullptr, nullptr, OnRequest, this, MHD_OPTION_ARRAY,
                               options.data(), MHD_OPTION_END);
    if (server_ == nullptr)
      return WrongState("cannot start the HTTP server",
                        tls_ ? " with this certificate and key" : "");
    url_ = absl::StrCat(tls_ ? "https://" : "http://", address.host, ":",
                        MHD_get_daemon_info(server_, MHD_DAEMON_INFO_BIND_PORT)->port);
    return absl::OkStatus();
  }

  const std::string& url() const override { return url_; }

 private:
  // Each connection gets the certificate that is on disk now, if that can be read, so a renewal
  // needs no restart.
  static void OnConnection(void* self, MHD_Connection* connection, void** kept,
                           MHD_ConnectionNotificationCode news) {
    auto* credentials = static_cast<gnutls_certificate_credentials_t>(*kept);
    if (news == MHD_CONNECTION_NOTIFY_CLOSED) {
      if (credentials != nullptr) gnutls_certificate_free_credentials(credentials);
      return;
    }
    const auto& server = *static_cast<const MicroHttpServer*>(self);
    if (gnutls_certificate_allocate_credentials(&credentials) != 0) return;
    *kept = credentials;
    if (gnutls_certificate_set_x509_key_file(credentials, server.certificate_file_.c_str(),
                                             server.key_file_.c_str(), GNUTLS_X509_FMT_PEM) < 0)
      return;
    if (!server.client_authority_file_.empty())
      gnutls_certificate_set_x509_trust_file(credentials, server.client_authority_file_.c_str(),
                                             GNUTLS_X509_FMT_PEM);
    gnutls_credentials_set(SessionOf(connection), GNUTLS_CRD_CERTIFICATE, credentials);
  }

  // It is called for the headers, and again at the end of the request. An answer to the first call
  // closes the connection, with no body read.
  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path,
                              const char* method, const char* /*version*/, const char* /*body*/,
                              size_t* /*body_size*/, void** seen) {
    const auto& server = *static_cast<const MicroHttpServer*>(self);
    if (std::exchange(*seen, self) == nullptr) {
      std::optional<HttpResponse> refusal = server.Screen(connection, method);
      return refusal ? Respond(connection, *std::move(refusal)) : MHD_YES;
    }
    HttpRequest request{.path = path,
                        .authorization = std::string(HeaderOf(connection, "Authorization"))};
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, TakeArgument, &request);
    return Respond(connection, server.handler_(request));
  }

  std::optional<HttpResponse> Screen(MHD_Connection* connection, absl::string_view method) const {
    if (!client_authority_.empty() && !HasTrustedCertificate(connection))
      return HttpRefusal(absl::PermissionDeniedError(
          "the daemon needs a client certificate that its authority has signed"));
    if (method != "GET" && method != "HEAD")
      return HttpResponse{.body = "nothing here can be changed; use GET\n",
                          .status = MHD_HTTP_METHOD_NOT_ALLOWED};
    const absl::string_view length = HeaderOf(connection, "Content-Length");
    if ((!length.empty() && length != "0") || !HeaderOf(connection, "Transfer-Encoding").empty())
      return HttpResponse{.body = "a request may have no body\n",
                          .status = MHD_HTTP_CONTENT_TOO_LARGE};
    return std::nullopt;
  }

  std::optional<Identity> tls_;
  std::string client_authority_;
  std::string certificate_file_;
  std::string key_file_;
  std::string client_authority_file_;
  Handler handler_;
  MHD_Daemon* server_ = nullptr;
  std::string url_;
};

}  // namespace

HttpResponse HttpRefusal(const absl::Status& status) {
  using enum absl::StatusCode;
  static const std::map<absl::StatusCode, unsigned> kStatuses = {
      {kUnauthenticated, MHD_HTTP_UNAUTHORIZED},
      {kPermissionDenied, MHD_HTTP_FORBIDDEN},
      {kNotFound, MHD_HTTP_NOT_FOUND},
      {kResourceExhausted, MHD_HTTP_TOO_MANY_REQUESTS},
      {kUnavailable, MHD_HTTP_SERVICE_UNAVAILABLE}};
  const auto found = kStatuses.find(status.code());
  return {.body = absl::StrCat(status.message(), "\n"),
          .status = found == kStatuses.end() ? MHD_HTTP_BAD_REQUEST : found->second};
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& listen,
                                                              const DaemonOptions& daemon,
                                                              Handler handler) {
  ASSIGN_OR_RETURN(const Address address, ListeningAddress(listen, daemon));
  auto server = std::make_unique<MicroHttpServer>(daemon, std::move(handler));
  RETURN_IF_ERROR(server->Listen(address));
  return server;
}

}  // namespace fairshare
