#include "web/web_server.h"

#include "server/services.h"

namespace fairshare {

absl::StatusOr<std::unique_ptr<HttpServer>> StartWebServer(const std::string& listen,
                                                           Daemon& daemon,
                                                           const DaemonOptions& options) {
  return HttpServer::Start(
      listen, options, [entrance = daemon.entrance()](const HttpRequest& request) {
        if (request.path != "/healthz" && request.path != "/readyz")
          return HttpRefusal(absl::NotFoundError("there is no such page"));
        const absl::Status ready = entrance.inbox.status();
        return request.path == "/healthz" || ready.ok() ? HttpResponse{"ok\n"} : HttpRefusal(ready);
      });
}

}  // namespace fairshare
