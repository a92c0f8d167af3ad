#include "web/web_server.h"

#include <thread>

#include "absl/strings/strip.h"
#include "absl/synchronization/notification.h"
#include "base/text.h"
#include "server/monitor.h"
#include "server/services.h"
#include "server/viewer.h"
#include "web/assets.h"
#include "web/metrics.h"
#include "web/views.h"

namespace fairshare {
namespace {

constexpr size_t kViewCost = 2;

struct ViewRoute {
  absl::StatusOr<ViewJson> (*view)(const ViewCall&);
  bool personal = false;  // It depends on who asks.
};

const ViewRoute* FindView(const std::string& path) {
  static const std::map<std::string, ViewRoute> kRoutes = {
      {"/api/cluster", {ClusterJson}},     {"/api/tree", {TreeJson}},
      {"/api/standing", {StandingJson}},   {"/api/queue", {QueueJson}},
      {"/api/apps", {AppsJson}},           {"/api/app", {AppJson, true}},
      {"/api/nodes", {NodesJson}},         {"/api/node", {NodeJson}},
      {"/api/events", {EventsJson, true}}, {"/api/caller", {CallerJson, true}},
      {"/api/usage", {UsageJson}},         {"/api/history", {EndedAppsJson}}};
  const auto found = kRoutes.find(path);
  return found == kRoutes.end() ? nullptr : &found->second;
}

// They hold no data, and the sign-in form is one of them, so they need no token.
absl::StatusOr<HttpResponse> ServeAsset(const std::string& path) {
  static const std::map<std::string, std::string> kTypes = {
      {"html", "text/html; charset=utf-8"},
      {"js", "text/javascript; charset=utf-8"},
      {"css", "text/css; charset=utf-8"},
      {"svg", "image/svg+xml"}};
  const std::string name(path == "/" ? "index.html" : absl::StripPrefix(path, "/"));
  const auto asset = PageAssets().find(name);
  if (asset == PageAssets().end()) return NotFound("there is no page ", Quoted(path));
  HttpResponse response{std::string(asset->second)};
  if (const auto type = kTypes.find(name.substr(name.rfind('.') + 1)); type != kTypes.end())
    response.type = type->second;
  return response;
}

class WebServer final : public HttpServer {
 public:
  explicit WebServer(Entrance entrance) : entrance_(entrance) {}
  ~WebServer() override { stopping_.Notify(); }

  absl::Status Listen(const std::string& listen, const DaemonOptions& options) {
    ASSIGN_OR_RETURN(http_, HttpServer::Start(listen, options, [this](const HttpRequest& request) {
                       absl::StatusOr<HttpResponse> response = Route(request);
                       return response.ok() ? *std::move(response) : HttpRefusal(response.status());
                     }));
    return absl::OkStatus();
  }

  const std::string& url() const override { return http_->url(); }

 private:
  absl::StatusOr<HttpResponse> Route(const HttpRequest& request) {
    if (request.path == "/readyz") RETURN_IF_ERROR(entrance_.inbox.status());
    if (request.path == "/readyz" || request.path == "/healthz") return HttpResponse{"ok\n"};
    if (request.path == "/metrics") return ServeMetrics(request);
    const ViewRoute* const route = FindView(request.path);
    return route == nullptr ? ServeAsset(request.path) : ServeView(request, *route);
  }

  absl::StatusOr<HttpResponse> ServeMetrics(const HttpRequest& request) {
    RETURN_IF_ERROR(
        entrance_.gate.Admit(request.authorization, Access::kQuery, Gate::kPageCost).status());
    SharedAnswers<std::string>::Shared core;
    if (entrance_.inbox.status().ok())
      core =
          answers_.Get("metrics", [&](Reading& reading) { return CoreMetrics(reading, census_); });
    return HttpResponse{absl::StrCat(DaemonMetrics(entrance_.monitor.meters(), core.ok()),
                                     core.ok() ? absl::string_view(**core) : ""),
                        "text/plain; version=0.0.4; charset=utf-8"};
  }

  absl::StatusOr<HttpResponse> ServeView(const HttpRequest& request, const ViewRoute& route) {
    // First, as a daemon with no store may know no tokens, and must not sign everybody out.
    RETURN_IF_ERROR(entrance_.inbox.status());
    // Answers are shared and read in slices, so one costs the loop less than a page of a list does.
    ASSIGN_OR_RETURN(const std::shared_ptr<Credential> caller,
                     entrance_.gate.Admit(request.authorization, Access::kQuery, kViewCost));
    const Viewer viewer = route.personal ? ViewerOf(*caller) : Viewer();
    std::string question =
        absl::StrCat(request.path, " ", route.personal ? caller->ToStored().token().id() : "", " ");
    for (const auto& [name, value] : request.arguments)
      absl::StrAppend(&question, name.size(), " ", name, value.size(), " ", value);
    const auto read = [&](Reading& reading) -> absl::StatusOr<std::string> {
      ASSIGN_OR_RETURN(const ViewJson json,
                       route.view({request, reading, census_, history_, entrance_, viewer,
                                   route.personal ? caller.get() : nullptr}));
      return json.dump(-1, ' ', /*ensure_ascii=*/false, ViewJson::error_handler_t::replace);
    };
    ASSIGN_OR_RETURN(const auto body, answers_.Get(question, read));
    return HttpResponse{*body, "application/json"};
  }

  void RecordHistory() {
    do {
      if (const auto census = census_.Latest(); census.ok()) history_.Record(**census);
    } while (!stopping_.WaitForNotificationWithTimeout(QueueHistory::kFinestStep));
  }

  Entrance entrance_;
  CoreReader reader_{entrance_.inbox};
  CensusTaker census_{reader_};
  QueueHistory history_;
  SharedAnswers<std::string> answers_{reader_};
  absl::Notification stopping_;
  std::jthread recorder_{[this] { RecordHistory(); }};
  std::unique_ptr<HttpServer> http_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> StartWebServer(const std::string& listen,
                                                           Daemon& daemon,
                                                           const DaemonOptions& options) {
  auto server = std::make_unique<WebServer>(daemon.entrance());
  RETURN_IF_ERROR(server->Listen(listen, options));
  return server;
}

}  // namespace fairshare
