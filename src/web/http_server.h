// A small read-only HTTP server. Each connection has a thread, on which the handler may block.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/daemon.h"

namespace fairshare {

struct HttpRequest {
  // "" if it was not given.
  std::string Argument(const std::string& name) const {
    const auto found = arguments.find(name);
    return found == arguments.end() ? "" : found->second;
  }

  std::string path;
  std::map<std::string, std::string> arguments;
  std::string authorization;
};

struct HttpResponse {
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  unsigned status = 200;
};

// The message as text, under the HTTP status that means the same.
HttpResponse HttpRefusal(const absl::Status& status);

class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // It takes the TLS of `daemon`, and the same rule about going without.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& listen,
                                                           const DaemonOptions& daemon,
                                                           Handler handler);
  // Waits for the handlers that are running.
  virtual ~HttpServer() = default;

  // Such as "https://127.0.0.1:7412", with the port that it got.
  virtual const std::string& url() const = 0;
};

}  // namespace fairshare
