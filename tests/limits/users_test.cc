// One user's part of the limits that all share.
#include "limits/trial.h"
#include "support/core_test.h"

namespace fairshare::trials {
namespace {

namespace ration = limits::of_user;

// The apps are submitted in turn. When the last is refused, another user's must still be taken.
std::function<absl::Status(int64_t)> AsOneUser(
    const std::function<void(AppSpec&, int64_t)>& fill,
    const std::string& queues = "queues: [{name: default}]", int nodes = 0) {
  return [=](int64_t count) {
    Scheduler core(ParseQueueFile(queues).value());
    for (const std::string& name : Names(nodes))
      RETURN_IF_ERROR(core.Register({{.node = {.name = name, .capacity = {{"cpu", 1}}}}}));
    const auto submit = [&](int64_t number, const char* user) {
      AppSpec app = AppOf(Cpus(1));
      app.settings.user = user;
      app.rationed = true;
      fill(app, number);
      return core.Submit(std::move(app)).status();
    };
    for (int64_t number = 1; number < count; ++number) RETURN_IF_ERROR(submit(number, "ana"));
    const absl::Status last = AtOnce([&] { return submit(count, "ana"); });
    return submit(count, "ben").ok() ? last : absl::InternalError("another user was refused");
  };
}

void ExcludeOneNode(AppSpec& app, int64_t number) {
  app.requests[0].selector["node!"] = {absl::StrCat(number)};
}

INSTANTIATE_TEST_SUITE_P(
    Users, Limit,
    testing::ValuesIn(Chosen({
        {"LiveApps", ration::kLiveApps, "one user of 100000 live apps",
         AsOneUser([](AppSpec& /*app*/, int64_t /*number*/) {}), kLarge},
        {"Requests", ration::kRequests / 1000, "one user of 200000 requests",
         AsOneUser([](AppSpec& app, int64_t /*number*/) {
           app.requests.resize(1000, Cpus(1));
           for (size_t i = 0; i < app.requests.size(); ++i) app.requests[i].name = absl::StrCat(i);
         }),
         kLarge},
        {"Bytes", 67, "one user of 64 MiB", AsOneUser([](AppSpec& app, int64_t number) {
           app.requests[0].command = std::make_shared<const Command>(
               Command{.arguments = {"true"},
                       .environment = {{absl::StrCat("V", number), std::string(1'000'000, 'x')}}});
         })},
        {"Demand", 4, "memory asked for in all", AsOneUser([](AppSpec& app, int64_t /*number*/) {
           app.requests[0].resources = {{"memory", 0x1p54}};
         })},
        {"KindSets", ration::kKindSets, "one user of 64 different combinations",
         AsOneUser(
             [](AppSpec& app, int64_t number) {
               for (int bit = 0; bit < 7; ++bit)
                 app.requests[0].resources[std::string(1, static_cast<char>('a' + bit))] =
                     static_cast<double>(number >> bit & 1);
             },
             "{resources: {a: count, b: count, c: count, d: count, e: count, f: count, g: count}, "
             "queues: [{name: default}]}")},
        {"Selectors", ration::kSelectors, "one user of 1000 different selectors",
         AsOneUser(ExcludeOneNode)},
        {"SelectorMatches", ration::kSelectorMatches / 2000, "one user of 1000000 nodes",
         AsOneUser(ExcludeOneNode, "queues: [{name: default}]", 2000), kLarge},
        {"CreatedQueues", ration::kCreatedQueues, "one user of 1000 queues",
         AsOneUser([](AppSpec& app,
                      int64_t number) { app.queue = absl::StrCat(app.settings.user, number); },
                   "{routing: [{to: '{requested}', create: true}], queues: [{name: default}]}")},
    })),
    NameOf);

}  // namespace
}  // namespace fairshare::trials
