// Bounds on what is remembered, and on what is kept at one time. Nothing is refused here, so each
// attempt fails by itself once the oldest has gone or the last has to wait.
#include "limits/trial.h"
#include "support/core_test.h"

namespace fairshare::trials {
namespace {

absl::Status Remembered(bool found) {
  return found ? absl::OkStatus() : NotFound("it is forgotten");
}

absl::Status JoinOne(Scheduler& core, const std::string& name, double cpus, Labels labels = {}) {
  return core.Register(
      {{.node = {.name = name, .capacity = {{"cpu", cpus}}, .labels = std::move(labels)}}});
}

void RunStep(Scheduler& core, absl::Duration later = absl::ZeroDuration()) {
  core.AdvanceTo(core.view().now + later);
  core.ScheduleFully();
  core.ClearChanges();
}

absl::Status EndApps(int64_t apps) {
  Scheduler core(DefaultConfig());
  for (int64_t i = 0; i < apps; ++i) {
    ASSIGN_OR_RETURN(const App* const app, core.Submit(AppOf(Cpus(1))));
    RETURN_IF_ERROR(core.Cancel(app->id()).status());
    core.ClearChanges();
  }
  return core.view().apps.Require(AppId{1}).status();
}

absl::Status EndAllocations(int64_t count) {
  Scheduler core(DefaultConfig());
  RETURN_IF_ERROR(JoinOne(core, "n", static_cast<double>(count)));
  RETURN_IF_ERROR(core.Submit(AppOf(Cpus(count))).status());
  RunStep(core);
  RETURN_IF_ERROR(core.Unregister("n"));
  RunStep(core);
  return Remembered(core.view().allocations.Find(AllocationId{1}) != nullptr);
}

absl::Status GiveNotices(int64_t notices) {
  Scheduler core(DefaultConfig());
  RETURN_IF_ERROR(JoinOne(core, "n", 1));
  ASSIGN_OR_RETURN(const App* const app, core.Submit(AppOf(Cpus(1))));
  RunStep(core);
  for (int64_t i = 1; i <= notices; ++i)
    RETURN_IF_ERROR(core.Drain("n", {.deadline = core.view().now + absl::Hours(i)}).status());
  return Remembered(app->events.forgotten() == 0);
}

absl::Status LoseNodes(int64_t nodes) {
  Scheduler core(DefaultConfig());
  for (const std::string& name : Names(nodes)) {
    RETURN_IF_ERROR(JoinOne(core, name, 1));
    RETURN_IF_ERROR(core.Unregister(name));
  }
  RunStep(core);
  return Remembered(core.view().nodes.Find("v0") != nullptr);
}

absl::Status LeavePasts(int64_t queues) {
  Scheduler core(ParseQueueFile("{history: {half_life: 7d}, child_template: {}, "
                                "routing: [{to: '{user}', create: true}]}")
                     .value());
  RETURN_IF_ERROR(JoinOne(core, "n", 1));
  bool forgot = false;
  for (const std::string& user : Names(queues)) {
    AppSpec spec = AppOf(Cpus(1));
    spec.settings.user = user;
    ASSIGN_OR_RETURN(const App* const app, core.Submit(spec));
    RunStep(core);
    core.AdvanceTo(core.view().now + absl::Seconds(1));
    RETURN_IF_ERROR(core.Cancel(app->id()).status());
    core.RenewShares();
    RunStep(core);
    forgot |= std::ranges::count(core.changes().forgotten.pasts, "root.v0") > 0;
  }
  return Remembered(!forgot);
}

// Each small node is partly taken, and one hold needs all of it. The cluster is large enough for
// all of that to be under a tenth of it.
absl::Status HoldAsMany(const std::string& rules, int64_t per_request, int64_t wanted) {
  const int64_t requests = (wanted + per_request - 1) / per_request;
  // Only the first few of each leaf are in line.
  const std::vector<std::string> leaves = Names(1 + requests / 8);
  std::string queue_file = rules + "\nqueues:\n- {name: a, weight: 0}\n";
  for (const std::string& leaf : leaves)
    absl::StrAppend(&queue_file, "- {name: ", leaf, ", min: {cpu: 30}}\n");
  ASSIGN_OR_RETURN(const Config config, ParseQueueFile(queue_file));
  Scheduler core(config);
  for (int64_t i = 0; i < wanted; ++i) {
    RETURN_IF_ERROR(
        JoinOne(core, absl::StrCat("v", i), 3, {{"rack", absl::StrCat(i / per_request)}}));
  }
  RETURN_IF_ERROR(core.Submit(AppOf(Cpus(wanted, 2), "a")).status());
  RunStep(core);
  RETURN_IF_ERROR(JoinOne(core, "large", 1e6));
  // Smaller work must be waiting, or the order alone would serve them.
  RequestSpec small = Cpus(1, 2);
  small.selector = {{"rack", {"0"}}};
  RETURN_IF_ERROR(core.Submit(AppOf(small, "a")).status());
  for (int64_t i = 0; i < requests; ++i) {
    RequestSpec whole = Cpus(std::min(per_request, wanted - i * per_request), 3);
    whole.selector = {{"rack", {absl::StrCat(i)}}};
    RETURN_IF_ERROR(core.Submit(AppOf(whole, leaves[i % leaves.size()])).status());
  }
  const auto& holds = core.view().holds.by_id();
  for (size_t before = 0, idle = 0; idle < 3; before = holds.size()) {
    // A pass that has used up its time goes on at the next change.
    RETURN_IF_ERROR(core.Submit(AppOf(small, "a")).status());
    RunStep(core, absl::Minutes(1));
    idle = holds.size() == before ? idle + 1 : 0;
  }
  return std::ssize(holds) == wanted ? absl::OkStatus()
                                     : Exhausted("only ", holds.size(), " have their turn");
}

std::vector<Bound> MemoryBounds() {
  return {
      {"Notices", 8, "forgotten", GiveNotices},
      {"LostNodes", 10'000, "forgotten", LoseNodes},
      {"EndedApps", 100'000, "too long ago", EndApps, kLarge},
      {"EndedAllocations", 200'000, "forgotten", EndAllocations, kLarge},
      {"PastsOfQueues", 20'000, "forgotten", LeavePasts, kLarge},
      // A pass has time to weigh only some hundreds of requests against that many holds.
      {"Holds", 4096, "only 4096", std::bind_front(HoldAsMany, "hold_limit: 7d", 2048), kLarge},
      {"Preemptions", 8192, "only 8192",
       std::bind_front(HoldAsMany, "hold_after: off\npreemption: {min_after: 0s, grace: 7d}", 1),
       kLarge}};
}

INSTANTIATE_TEST_SUITE_P(Memory, Limit, testing::ValuesIn(Chosen(MemoryBounds())), NameOf);

}  // namespace
}  // namespace fairshare::trials
