// What the status page and scrapes cost a daemon with 10,000 queues, 100,000 apps and 2,000 nodes.
#include <arpa/inet.h>
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "absl/strings/numbers.h"
#include "bench/rack.h"

namespace fairshare {
namespace {

constexpr int kPageLeaves = 10'000;
constexpr int kPageApps = 100'000;

class LargeCluster {
 public:
  explicit LargeCluster(int parents)
      : daemon_(parents, kPageLeaves / parents,
                {"--http", "127.0.0.1:0", "--rate-limit", "1000000"}) {
    constexpr int kSubmitters = 16;
    std::vector<std::jthread> submitters;
    submitters.reserve(kSubmitters);
    for (int first = 0; first < kSubmitters; ++first) {
      submitters.emplace_back([this, first, parents] {
        Client client = daemon_.Connect();
        for (int i = first; i < kPageApps; i += kSubmitters) {
          const int leaf = i % kPageLeaves;
          LiveDaemon::Submit(
              client, BenchApp(absl::StrCat("p", leaf % parents, ".q", leaf / parents), 1, 10),
              "load");
        }
      });
    }
    submitters.clear();
    const Rack nodes(daemon_, "a", 2000, 16, "load");
    Client client = daemon_.Connect();
    for (bool calm = false; !calm; absl::SleepFor(absl::Seconds(1))) {
      const auto cluster = client.Call<v1::GetClusterResponse>(v1::GetClusterRequest()).value();
      calm = cluster.settled() && cluster.shares_fresh();
    }
  }

  const LiveDaemon& daemon() const { return daemon_; }

  std::string Get(const std::string& path) const {
    const FileHandle connection(socket(AF_INET, SOCK_STREAM, 0));
    const std::string& url = daemon_.page_url();
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(std::stoi(url.substr(url.rfind(':') + 1))),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const std::string request = absl::StrCat("GET ", path, " HTTP/1.0\r\nAuthorization: Bearer ",
                                             daemon_.token(), "\r\n\r\n");
    std::string response;
    if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
            0 &&
        write(connection.get(), request.data(), request.size()) == std::ssize(request)) {
      std::vector<char> piece(1 << 16);
      for (ssize_t size = 0; (size = read(connection.get(), piece.data(), piece.size())) > 0;)
        response.append(piece.data(), size);
    }
    if (!response.starts_with("HTTP/1.1 200")) throw std::runtime_error(path + ": " + response);
    return response;
  }

  // By the daemon's own histogram, whose bounds these must be.
  std::array<double, 2> StepsOver2And10Millis() const {
    const std::string metrics = Get("/metrics");
    std::vector<double> at_most;
    const std::string bucket = "\nfairshare_loop_duration_seconds_bucket";
    for (size_t at = metrics.find(bucket); at != std::string::npos;
         at = metrics.find(bucket, at + 1))
      at_most.push_back(std::strtod(&metrics[metrics.find("} ", at) + 2], nullptr));
    return {at_most.back() - at_most.at(4), at_most.back() - at_most.at(6)};
  }

 private:
  LiveDaemon daemon_;
};

// What each of ten pages asks for at every refresh, beside /api/cluster.
std::vector<std::vector<std::string>> TenPages() {
  const std::vector<std::string> overview = {"tree", "standing", "apps?waiting=1&order=oldest",
                                             "nodes", "events?types=APP_PREEMPTED&last=5"};
  return {overview,
          overview,
          overview,
          {"tree?top=p0", "queue?path=p0", "apps?queue=p0", "events?queue=p0&last=10"},
          {"tree?top=p0.q7", "queue?path=p0.q7", "apps?queue=p0.q7", "events?queue=p0.q7&last=10"},
          {"apps"},
          {"apps?q=nothing"},
          {"app?id=99999", "events?app=99999&last=20"},
          {"nodes?map=1"},
          {"events?last=200"}};
}

// A node beats every millisecond for 20 s, first alone and then beside the pages and a scrape every
// 5 s. A pause of the loop shows as a slow heartbeat.
void PausesUnderTenPagesAndAScrape(benchmark::State& timer) {
  const LargeCluster cluster(static_cast<int>(timer.range(0)));
  Rack probe(cluster.daemon(), "b", 1, 1, "spare");
  const auto beat = [&] {
    std::vector<double> millis;
    for (const absl::Time end = absl::Now() + absl::Seconds(20); absl::Now() < end;) {
      const absl::Time start = absl::Now();
      probe.Beat(1);
      millis.push_back(MillisSince(start));
      absl::SleepFor(absl::Milliseconds(1));
    }
    return millis;
  };
  absl::SleepFor(absl::Seconds(5));
  timer.counters["alone_max_ms"] = std::ranges::max(beat());
  const auto repeat = [&](absl::Duration pause, std::vector<std::string> paths) {
    return std::jthread([&cluster, pause, paths = std::move(paths)](const std::stop_token& stop) {
      for (; !stop.stop_requested(); absl::SleepFor(pause)) {
        for (const std::string& path : paths) cluster.Get(path);
      }
    });
  };
  const std::array<double, 2> before = cluster.StepsOver2And10Millis();
  for ([[maybe_unused]] const auto round : timer) {
    std::vector<std::jthread> viewers;
    viewers.push_back(repeat(absl::Seconds(5), {"/metrics"}));
    for (std::vector<std::string>& page : TenPages()) {
      page.emplace_back("cluster");
      for (std::string& path : page) path.insert(0, "/api/");
      viewers.push_back(repeat(absl::Seconds(2), page));
    }
    ReportPercentiles(timer, beat(), "ms");
    for (std::jthread& viewer : viewers) viewer.request_stop();
  }
  const absl::Time start = absl::Now();
  const std::array<double, 2> after = cluster.StepsOver2And10Millis();
  timer.counters["scrape_ms"] = MillisSince(start);
  timer.counters["steps_over_2.5ms"] = after[0] - before[0];
  timer.counters["steps_over_10ms"] = after[1] - before[1];
}
BENCHMARK(PausesUnderTenPagesAndAScrape)
    ->ArgName("parents")
    ->Arg(100)
    ->Arg(1)
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

// In Chromium, from the start of a navigation until the view has been painted.
void PageOpens(benchmark::State& timer) {
  const LargeCluster cluster(static_cast<int>(timer.range(0)));
  for ([[maybe_unused]] const auto round : timer) {
    for (const std::string view : {"", "apps", "nodes", "queue/p0", "app/99999"}) {
      const Outcome outcome = Process({"/usr/bin/env", "node", SOURCE_DIR "/tests/web/open_time.js",
                                       absl::StrCat(cluster.daemon().page_url(), "#/", view)},
                                      {"FAIRSHARE_TOKEN=" + cluster.daemon().token()})
                                  .Wait();
      double millis = 0;
      if (!absl::SimpleAtod(outcome.out, &millis)) timer.SkipWithError(outcome.err.c_str());
      timer.counters[(view.empty() ? "queues" : view) + "_ms"] = millis;
    }
  }
}
BENCHMARK(PageOpens)->ArgName("parents")->Arg(100)->Arg(1)->Iterations(1)->UseRealTime()->Unit(
    benchmark::kSecond);

}  // namespace
}  // namespace fairshare
