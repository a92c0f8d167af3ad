#include <arpa/inet.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <deque>

#include "base/files.h"
#include "limits/trial.h"
#include "server/event_feed.h"
#include "web/http_server.h"

namespace fairshare::trials {
namespace {

// The connection stays open. The server can tell `source` 1 from 2, though both are loopback.
bool IsServed(int connection, int port, int source) {
  const auto reach = [&](auto call, int host, int at) {
    const sockaddr_in address{AF_INET, htons(at), {htonl(INADDR_LOOPBACK - 1 + host)}};
    return call(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  };
  std::string text = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
  pollfd answer{connection, POLLIN};
  return reach(bind, source, 0) && reach(connect, 1, port) &&
         send(connection, text.data(), text.size(), MSG_NOSIGNAL) > 0 &&
         poll(&answer, 1, /*milliseconds=*/5000) > 0 &&
         recv(connection, text.data(), text.size(), 0) > 0 && text.starts_with("HTTP/1.1 200");
}

absl::Status ConnectFrom(int addresses, int64_t connections) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  ASSIGN_OR_RETURN(const auto server, HttpServer::Start("127.0.0.1:0", {}, [](const HttpRequest&) {
                     return HttpResponse();
                   }));
  const int port = std::stoi(server->url().substr(server->url().rfind(':') + 1));
  std::deque<FileHandle> open;
  for (int i = 0; i < connections; ++i) {
    if (!IsServed(open.emplace_back(socket(AF_INET, SOCK_STREAM, 0)).get(), port,
                  1 + i % addresses))
      return Exhausted("only ", i, " are served");
  }
  return absl::OkStatus();
}

absl::Status PublishEvents(int64_t count) {
  EventFeed feed;
  std::vector<NumberedEvent> events(count);
  for (int64_t id = 1; id <= count; ++id) events[id - 1].first = id;
  feed.Publish(std::move(events));
  v1::ListEventsResponse response;
  RETURN_IF_ERROR(feed.Read({}, /*for_admin=*/true, response));
  return response.events(0).cursor() == "1" ? absl::OkStatus()
                                            : NotFound("memory keeps 100000 events");
}

std::vector<Bound> WebBounds() {
  return {{"Events", 100'000, "keeps 100000 events", PublishEvents},
          {"ConnectionsOfAnAddress", 256, "only 256", std::bind_front(ConnectFrom, 1), kLarge},
          {"Connections", 512, "only 512", std::bind_front(ConnectFrom, 3), kLarge}};
}

INSTANTIATE_TEST_SUITE_P(Web, Limit, testing::ValuesIn(Chosen(WebBounds())), NameOf);

}  // namespace
}  // namespace fairshare::trials
