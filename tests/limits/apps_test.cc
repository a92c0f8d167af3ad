#include <numeric>

#include "base/duration.h"
#include "limits/trial.h"
#include "support/core_test.h"

namespace fairshare::trials {
namespace {

using Attempt = std::function<absl::Status(int64_t)>;

absl::Status SubmitTo(Scheduler& core, AppSpec app) {
  return AtOnce([&] { return core.Submit(std::move(app)).status(); });
}

Attempt WithApp(const std::function<void(AppSpec&, int64_t)>& fill) {
  return [=](int64_t size) {
    Scheduler core(DefaultConfig());
    AppSpec app = AppOf(Cpus(1));
    fill(app, size);
    return SubmitTo(core, std::move(app));
  };
}

Attempt WithRequest(const std::function<void(RequestSpec&, int64_t)>& fill) {
  return WithApp([=](AppSpec& app, int64_t size) { fill(app.requests[0], size); });
}

std::vector<int64_t> Indexes(int64_t count) {
  std::vector<int64_t> indexes(count);
  std::iota(indexes.begin(), indexes.end(), 0);
  return indexes;
}

std::vector<RequestSpec> NamedRequests(int64_t count) {
  std::vector<RequestSpec> requests(count, Cpus(1));
  for (int64_t i = 0; i < count; ++i) requests[i].name = absl::StrCat("r", i);
  return requests;
}

absl::Status AddRequestsOverTime(int64_t count) {
  Scheduler core(DefaultConfig());
  AppSpec app = AppOf(Cpus(1));
  app.requests = NamedRequests(count - 1);
  RETURN_IF_ERROR(core.Submit(std::move(app)).status());
  return AtOnce([&] { return core.Update({.app = AppId{1}, .requests = {Cpus(1)}}).status(); });
}

absl::Status CancelSome(int64_t count) {
  Scheduler core(DefaultConfig());
  RETURN_IF_ERROR(core.Submit(AppOf(Cpus(count))).status());
  return AtOnce([&] { return core.Cancel(AppId{1}, "", Indexes(count)).status(); });
}

absl::Status CombineKinds(int64_t combinations) {
  Config config = DefaultConfig();
  const std::vector<std::string> kinds = Names(11);
  for (const std::string& kind : kinds) config.kinds[kind] = Unit::kCount;
  Scheduler core(config);
  for (int64_t bits = 0; bits < combinations; ++bits) {
    RequestSpec request = Cpus(1);
    for (size_t i = 0; i < kinds.size(); ++i)
      request.resources[kinds[i]] = static_cast<double>(bits >> i & 1);
    RETURN_IF_ERROR(SubmitTo(core, AppOf(request)));
  }
  return absl::OkStatus();
}

// A double cannot hold such a number, so it comes in two parts.
absl::Status DemandBytes(int64_t bytes) {
  Scheduler core(DefaultConfig());
  constexpr int64_t kLast = 4096;
  for (const int64_t part : {limits::kTotalUnits - kLast, bytes - limits::kTotalUnits + kLast})
    RETURN_IF_ERROR(SubmitTo(core, AppOf({.name = "r", .resources = {{"memory", part}}})));
  return absl::OkStatus();
}

absl::Status SubmitMany(int64_t apps) {
  Scheduler core(DefaultConfig());
  for (int64_t i = 1; i < apps; ++i) RETURN_IF_ERROR(core.Submit(AppOf(Cpus(1))).status());
  return SubmitTo(core, AppOf(Cpus(1)));
}

// A thousand selectors match 5,000 nodes each. The first is empty, and matches any other node too.
absl::Status MatchNodes(int64_t matches) {
  constexpr int64_t kSelectors = 1000;
  Scheduler core(DefaultConfig());
  std::vector<Registration> nodes;
  for (const std::string& name : Names(matches / kSelectors))
    nodes.push_back({.node = {.name = name, .capacity = {{"cpu", 1}}, .labels = {{"k", "all"}}}});
  if (matches % kSelectors != 0) nodes.push_back({.node = {.name = "n", .capacity = {{"cpu", 1}}}});
  RETURN_IF_ERROR(core.Register(std::move(nodes)));
  AppSpec app = AppOf(Cpus(1));
  app.requests = NamedRequests(kSelectors);
  for (int64_t i = 1; i < kSelectors; ++i)
    app.requests[i].selector = {{"k", {"all", absl::StrCat("v", i)}}};
  return SubmitTo(core, std::move(app));
}

absl::Status RouteTo(const std::vector<std::string>& paths) {
  ASSIGN_OR_RETURN(const Config config,
                   ParseQueueFile(absl::StrCat("{child_template: {}, routing: [{to: '",
                                               paths.front(), "{user}', create: true}]}")));
  Scheduler core(config);
  for (const std::string& user : absl::MakeSpan(paths).subspan(1)) {
    AppSpec app = AppOf(Cpus(1));
    app.settings.user = user;
    RETURN_IF_ERROR(SubmitTo(core, std::move(app)));
  }
  return absl::OkStatus();
}

absl::Status CreateLevels(int64_t levels) {
  std::string above;
  for (int64_t i = 1; i < levels; ++i) above += "q.";
  return RouteTo({above, "ana"});
}

// The root is one of them.
absl::Status CreateQueues(int64_t queues) { return RouteTo(Names(queues)); }

std::vector<Bound> AppBounds() {
  const auto text = [](int64_t bytes) { return std::string(bytes, 'x'); };
  const auto keys = [](auto& map, int64_t count, const auto& value) {
    for (const std::string& key : Names(count)) map[key] = value;
  };
  const std::vector<std::string> one_value = {"a"};
  return {{"Allocations", 10'000'000, "limit of 10000000 allocations",
           WithRequest([](auto& request, int64_t n) { request.number = n; })},
          {"GangMembers", 200'000, "limit of 200000", WithRequest([](auto& request, int64_t n) {
             request.number = n;
             request.placement.gang = true;
           })},
          {"ListedIndexes", 100'000, "limit of 100000 indexes",
           WithRequest([](auto& request, int64_t n) {
             request.number = n;
             request.array.indexes = Indexes(n);
           })},
          {"CancelledIndexes", 100'000, "limit of 100000 indexes", CancelSome},
          {"Retries", 1000, "limit of 1000",
           WithRequest([](auto& request, int n) { request.array.retries = n; })},
          {"Ports", 256, "limit of 256",
           WithRequest([](auto& request, int64_t n) { request.placement.ports = n; })},
          {"Volumes", 64, "limit of 64 volumes",
           WithRequest([](auto& request, int64_t n) { request.placement.volumes = Names(n); })},
          {"SelectorKeys", 64, "limit of 64 keys",
           WithRequest([=](auto& request, int64_t n) { keys(request.selector, n, one_value); })},
          {"PreferredKeys", 64, "limit of 64 keys", WithRequest([=](auto& request, int64_t n) {
             keys(request.placement.prefer, n, one_value);
           })},
          {"SelectorValues", 10000, "limit of 10000 values",
           WithRequest([](auto& request, int64_t n) { request.selector["k"] = Names(n); })},
          // Each string's end counts for a byte, that of an empty one too.
          {"CommandBytes", 1 << 20, "limit of 1048576 bytes",
           WithRequest([=](auto& request, int64_t n) {
             request.command = std::make_shared<Command>(
                 Command{.arguments = {"a"}, .environment = {{"b", text(n - 9)}}});
           })},
          {"NameBytes", 253, "limit of 253 bytes",
           WithApp([=](auto& app, int64_t n) { app.settings.name = text(n); })},
          {"LabelKeyBytes", 253, "limit of 253 bytes",
           WithApp([=](auto& app, int64_t n) { app.settings.labels[text(n)] = "a"; })},
          {"LabelValueBytes", 253, "limit of 253 bytes",
           WithApp([=](auto& app, int64_t n) { app.settings.labels["k"] = text(n); })},
          {"Labels", 64, "limit of 64 labels",
           WithApp([=](auto& app, int64_t n) { keys(app.settings.labels, n, "a"); })},
          {"Groups", 256, "limit of 256 groups",
           WithApp([](auto& app, int64_t n) { app.settings.groups = Names(n); })},
          {"GreatestWeight", 1'000'000, "from 0.001 to 1000000",
           WithApp([](auto& app, double n) { app.settings.weight = n; })},
          {"LeastWeight", 1000, "from 0.001 to 1000000",
           WithApp([](auto& app, double n) { app.settings.weight = 1 / n; })},
          {"HighestPriority", 1'000'000, "limit of 1000000",
           WithApp([](auto& app, int n) { app.settings.priority = n; })},
          {"LowestPriority", 1'000'000, "limit of 1000000",
           WithApp([](auto& app, int n) { app.settings.priority = -n; })},
          {"DurationSeconds", int64_t{36'500} * 86'400, "limit of 36500 days",
           [](double n) { return DurationFromSeconds(n).status(); }},
          {"DemandBytes", (int64_t{1} << 62) - 1, "limit of 2^62 bytes", DemandBytes},
          {"CombinationsOfKinds", 1024, "limit of 1024 different combinations", CombineKinds},
          {"CreatedLevels", 32, "limit of 32 levels", CreateLevels},
          {"CreatedQueues", 200'000, "limit of 200000 queues", CreateQueues, kLarge},
          {"Requests", 100'000, "limit of 100000 requests",
           WithApp([](auto& app, int64_t n) { app.requests = NamedRequests(n); }), kLarge},
          {"RequestsOverTime", 100'000, "limit of 100000 requests", AddRequestsOverTime, kLarge},
          {"SelectorMatches", 5'000'000, "limit of 5000000 nodes", MatchNodes, kLarge},
          {"LiveApps", 1'000'000, "1000000 live apps, which is the limit", SubmitMany, kLarge}};
}

INSTANTIATE_TEST_SUITE_P(Apps, Limit, testing::ValuesIn(Chosen(AppBounds())), NameOf);

}  // namespace
}  // namespace fairshare::trials
