// A whole cluster with crashes, a failing disk and a bad network, replayed from a seed.
// FAULT_SEEDS=FIRST..LAST chooses the seeds.
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <deque>

#include "api/orders.h"
#include "api/to_proto.h"
#include "scheduler/inspect/wait_reason.h"
#include "server/model_node.h"
#include "server/simulated_daemon.h"
#include "server/true_records.h"
#include "sim/ranges.h"
#include "support/core_test.h"
#include "support/seeds.h"

namespace fairshare {
namespace {

constexpr int kFaultySteps = 1200;
constexpr int kMostCalmSteps = 40'000;

class World {
 public:
  explicit World(uint64_t seed) : dice_(seed), disk_(seed) {
    EXPECT_TRUE(IsOk(CreateSqliteStore("db", FakeDisk::kName)));
    for (int i = 0; i < 4; ++i)
      machines_.push_back({ModelNode(absl::StrCat("n", i), dice_.Between(2, 5), starts_)});
    for (int i = 0; i < 10; ++i) {
      Job& job = jobs_.emplace_back(
          Job{.spec = AppOf(WithCommand(Cpus(dice_.Between(1, 8), dice_.Between(1, 2))),
                            dice_.Pick({"a", "b.x", "b.y"})),
              .due = dice_.Between(0, kFaultySteps),
              .cancel_at = dice_.OneIn(4) ? dice_.Between(0, kFaultySteps) : -1});
      RequestSpec& request = job.spec.requests[0];
      job.spec.settings.priority = dice_.Pick({0, 0, 1});
      if (dice_.OneIn(3)) {
        request.placement.gang = true;
        request.number = dice_.Between(2, 3);
      }
      request.placement.ports = dice_.Between(0, 1);
      request.requeue = dice_.Pick({Requeue::kAlways, Requeue::kAlways, Requeue::kIfStopped});
      if (dice_.OneIn(2)) request.time_limit = absl::Seconds(dice_.Between(2, 20));
      job.spec.settings.name = job.spec.settings.retry_key = absl::StrCat("job", i);
      if (i > 0 && dice_.OneIn(3)) job.after = &jobs_[dice_.Below(i)];
      if (dice_.OneIn(5)) job.spec.start.held = HeldBy::kUser;
      if (dice_.OneIn(5)) job.spec.start.begin = now_ + absl::Seconds(dice_.Between(1, 200));
    }
  }

  void Run() {
    for (; step_ < kFaultySteps && !testing::Test::HasFailure(); ++step_) Step();
    faulty_ = false;
    disk_.Repair();
    for (; !AllDone() && !testing::Test::HasFailure(); ++step_) {
      ASSERT_LT(step_, kMostCalmSteps)
          << "the work did not finish once the faults had stopped:" << Unfinished();
      Step();
    }
    ExpectNoAttemptRanTwice(starts_);
    if (testing::Test::HasFailure()) return;
    ExpectNoUnaskedOverlap(view(), starts_);
    ExpectTrueRecords(view(), starts_, Reported());
  }

  // How often each kind of contention was seen.
  struct Coverage {
    int64_t steps_with_holds = 0;
    std::map<EndReason, int64_t> endings;
  };
  void AddTo(Coverage& coverage) const {
    coverage.steps_with_holds += steps_with_holds_;
    for (const auto& [id, truth] : starts_)
      ++coverage.endings[view().allocations.Find(AllocationId{id})->facts.reason];
  }

 private:
  struct Machine {
    ModelNode node;
    uint64_t call = 0;  // Only the reply to its latest call reaches it.
    std::optional<v1::HeartbeatRequest> unanswered;
    absl::Time cut_off_until;
  };

  struct Job {
    AppSpec spec;
    int due = 0;
    int cancel_at = -1;
    AppId id{};  // Once acknowledged.
    bool cancel_acknowledged = false;
    const Job* after = nullptr;
    bool release_sent = false;
    bool release_acknowledged = false;
  };

  using Reply = ScriptedTask::Reply;

  const CoreView& view() const { return daemon_->scheduler.view(); }

  void Step() {
    now_ += absl::Milliseconds(dice_.Between(0, 200));
    if (faulty_) MaybeFault();
    for (Machine& machine : machines_) machine.node.AdvanceTo(now_);
    if (daemon_ == nullptr && dice_.OneIn(5)) Restart();
    if (dice_.OneIn(2)) Act(dice_.From(machines_));
    if (dice_.OneIn(4)) Act(dice_.From(jobs_));
    for (int i = dice_.Between(0, 3); i > 0 && !replies_.empty(); --i) Take(replies_)();
    if (daemon_ != nullptr) RunDaemon();
    if (daemon_ == nullptr) return;
    Check();
    if (!view().holds.by_id().empty()) ++steps_with_holds_;
  }

  // Out of order, now and then much later, and now and then twice.
  template <typename Message>
  Message Take(std::deque<Message>& network) {
    const auto at =
        network.begin() +
        static_cast<ptrdiff_t>(faulty_ && dice_.OneIn(3) ? dice_.Below(network.size()) : 0);
    Message message = *at;
    if (!faulty_ || !dice_.OneIn(10)) network.erase(at);
    return message;
  }

  void MaybeFault() {
    const int roll = dice_.Between(1, 600);
    Machine& machine = dice_.From(machines_);
    if (roll <= 4) Crash();
    if (roll == 5 || roll == 6) disk_.FailAfter(dice_.Between(0, 30));
    if (roll == 7) machine.cut_off_until = now_ + absl::Seconds(dice_.Pick({8, 40}));
    if (roll == 8) now_ += absl::Minutes(dice_.Between(1, 10));
    if (roll == 9) {
      machine.node.Reboot(dice_.Between(2, 5));
      machine.unanswered.reset();
      ++machine.call;
    }
    if (roll >= 10 && roll <= 30 && !requests_.empty()) {
      delayed_.push_back(requests_.front());
      requests_.pop_front();
    }
    if (roll > 30 && roll <= 40 && !delayed_.empty()) requests_.push_back(Take(delayed_));
  }

  // Connections die with the daemon, but replies that have left may still arrive.
  void Crash() {
    const bool was_failing = disk_.failing();
    disk_.FailAfter(0);
    daemon_.reset();
    requests_.clear();
    delayed_.clear();
    if (dice_.OneIn(2)) disk_.LosePower();
    if (!was_failing) disk_.Repair();
  }

  void Restart() {
    if (dice_.OneIn(2)) disk_.Repair();
    auto started = SimulatedDaemon::Start(
        config_,
        {.timeouts = {.node_unreachable = absl::Seconds(5), .node_lost = absl::Seconds(15)}}, now_);
    ASSERT_TRUE(started.ok() || disk_.failing()) << started.status();
    if (started.ok()) daemon_ = *std::move(started);
  }

  void RunDaemon() {
    std::vector<std::shared_ptr<Task>> batch;
    for (int i = dice_.Between(0, 3); i > 0 && !requests_.empty(); --i)
      batch.push_back(Take(requests_)());
    daemon_->loop.Step(now_, batch);
    absl::Status status = dice_.OneIn(2) ? daemon_->commits.CommitWaiting() : absl::OkStatus();
    if (status.ok() && dice_.OneIn(100)) status = daemon_->journal.Compact();
    if (!status.ok()) Crash();
  }

  bool Lost() { return faulty_ && dice_.OneIn(12); }

  // `serve` applies the call, and returns how to answer it after scheduling.
  void Send(const std::function<std::function<Reply()>(Scheduler&)>& serve) {
    if (daemon_ == nullptr || Lost()) return;
    requests_.emplace_back([this, serve] {
      const auto answer = std::make_shared<std::function<Reply()>>();
      return std::make_shared<ScriptedTask>([=](Scheduler& core) { *answer = serve(core); },
                                            [this, answer](Scheduler&) -> Reply {
                                              return [this, reply = (*answer)()] {
                                                if (!Lost()) replies_.push_back(reply);
                                              };
                                            });
    });
  }

  void Act(Machine& machine) {
    const auto& running = machine.node.running();
    if (!running.empty() && dice_.OneIn(8))
      machine.node.Finish(
          std::next(running.begin(), dice_.Between(1, static_cast<int>(running.size())) - 1)
              ->first);
    if (faulty_ && now_ < machine.cut_off_until) return;
    if (machine.node.must_register()) {
      Register(machine, ++machine.call);
    } else {
      if (!machine.unanswered) machine.unanswered = machine.node.NextHeartbeat();
      Beat(machine, ++machine.call, *machine.unanswered);
    }
  }

  // Notes when each allocation ended that `apply` ends by its exit.
  void NoteReports(const Scheduler& core, std::vector<Exit> exits,
                   const std::function<void()>& apply) {
    const auto facts = [&](const Exit& exit) {
      return core.view().allocations.Find(exit.allocation)->facts;
    };
    std::erase_if(exits,
                  [&](const Exit& exit) { return facts(exit).state == AllocationState::kEnded; });
    apply();
    for (const Exit& exit : exits) {
      if (facts(exit).state == AllocationState::kEnded)
        reports_.emplace(Number(exit.allocation), facts(exit).ended);
    }
  }

  // A crash may have lost a report, after which the allocation ended in another way.
  std::set<uint64_t> Reported() const {
    std::set<uint64_t> ids;
    for (const auto& [id, when] : reports_) {
      if (view().allocations.Find(AllocationId{id})->facts.ended == when) ids.insert(id);
    }
    return ids;
  }

  void Register(Machine& machine, uint64_t call) {
    Send([this, &machine, call, sent = machine.node.NextRegistration()](Scheduler& core) {
      const Registration report = FromProto(sent);
      NoteReports(core, report.exits, [&] { EXPECT_TRUE(IsOk(core.Register({report}))); });
      return [&machine, call, sent]() -> Reply {
        return [&machine, call, sent] {
          if (call == machine.call) machine.node.OnRegistered(sent);
        };
      };
    });
  }

  void Beat(Machine& machine, uint64_t call, const v1::HeartbeatRequest& sent) {
    Send([this, &machine, call, sent](Scheduler& core) {
      Node& node = *core.view().nodes.Require(sent.node()).value();
      std::vector<Exit> exits;
      FromProto(sent.exits(), exits);
      NoteReports(core, exits, [&] {
        EXPECT_TRUE(
            IsOk(core.Beat(node, {sent.sequence(), AllocationId{sent.order_cursor()}, exits})));
      });
      return [this, &machine, &node, call, sent]() -> Reply {
        Orders orders;
        RepeatOrders(node);
        TakeOrders(view().allocations, node, orders);
        v1::HeartbeatResponse reply;
        reply = DescribeOrders(view(), node, orders);
        return [this, &machine, call, sent, reply] { OnReply(machine, call, sent, reply); };
      };
    });
  }

  void OnReply(Machine& machine, uint64_t call, const v1::HeartbeatRequest& sent,
               const v1::HeartbeatResponse& reply) {
    if (call != machine.call) return;
    ++machine.call;
    machine.unanswered.reset();
    machine.node.OnReply(sent, reply);
    for (const v1::Exit& exit : sent.exits()) {
      if (!reply.resync()) acknowledged_exits_.insert(exit.allocation_id());
    }
  }

  void Act(Job& job) {
    if (job.id == AppId{} && step_ >= job.due &&
        (job.after == nullptr || job.after->id != AppId{})) {
      if (job.after != nullptr)
        job.spec.start.after = {{.app = job.after->id, .condition = Condition::kAny}};
      Send([&job](Scheduler& core) {
        return [&job, id = core.Submit(job.spec).value()->id()]() -> Reply {
          return [&job, id] {
            EXPECT_TRUE(job.id == AppId{} || job.id == id) << "a retried submit made a second app";
            job.id = id;
          };
        };
      });
    } else if (job.id != AppId{} && job.cancel_at >= 0 && step_ >= job.cancel_at &&
               !job.cancel_acknowledged) {
      Send([&job](Scheduler& core) {
        EXPECT_TRUE(IsOk(core.Cancel(job.id)));
        return [&job]() -> Reply { return [&job] { job.cancel_acknowledged = true; }; };
      });
    } else if (job.id != AppId{} && job.spec.start.held != HeldBy::kNobody &&
               !job.release_acknowledged) {
      job.release_sent = true;
      Send([&job](Scheduler& core) {
        core.Update({.app = job.id, .held = false}).IgnoreError();
        return [&job]() -> Reply { return [&job] { job.release_acknowledged = true; }; };
      });
    } else if (faulty_ && job.id != AppId{} && job.spec.requests[0].requeue == Requeue::kAlways &&
               dice_.OneIn(20)) {
      SendUnheeded([&job](Scheduler& core) { core.Requeue(job.id, {}).IgnoreError(); });
    } else if (faulty_ && dice_.OneIn(100)) {
      const Booking booking{
          "b", {{"node", {"n0"}}}, now_ + absl::Seconds(5), now_ + absl::Seconds(15),
          "",  dice_.OneIn(2)};
      SendUnheeded([booking](Scheduler& core) { core.Book(booking).IgnoreError(); });
    }
  }

  void SendUnheeded(const std::function<void(Scheduler&)>& call) {
    Send([call](Scheduler& core) {
      call(core);
      return []() -> Reply { return [] {}; };
    });
  }

  void CheckStartRules(const Job& job, const App& app) const {
    ASSERT_FALSE(job.release_acknowledged && app.live() && app.facts.start.held != HeldBy::kNobody)
        << "an acknowledged release is missing";
    if (!app.facts.started) return;
    ASSERT_TRUE(job.spec.start.held == HeldBy::kNobody || job.release_sent)
        << "it started while on hold";
    ASSERT_GE(app.facts.started, job.spec.start.begin);
    ASSERT_TRUE(job.after == nullptr || view().apps.Find(job.after->id)->retired())
        << "it started before the app that it waits for had ended";
  }

  void Check() const {
    ASSERT_THAT(Audit(view()), testing::IsEmpty());
    ASSERT_LE(view().apps.by_id().size(), jobs_.size());
    for (const Job& job : jobs_) {
      if (job.id == AppId{}) continue;
      const App* const app = view().apps.Find(job.id);
      ASSERT_TRUE(app != nullptr && app->facts.settings.name == job.spec.settings.name)
          << "an acknowledged app is missing";
      ASSERT_FALSE(job.cancel_acknowledged && app->live()) << "an acknowledged cancel is missing";
      CheckStartRules(job, *app);
    }
    for (const auto& [id, hold] : view().holds.by_id())
      ASSERT_TRUE(!hold.preempts() || view().nodes.AllAreHeard())
          << "it preempts from a partial view";
    for (const auto& [id, truth] : starts_) {
      const Allocation* const allocation = view().allocations.Find(AllocationId{id});
      ASSERT_NE(allocation, nullptr) << "a grant that a node heard of is missing";
      const AllocationFacts& facts = allocation->facts;
      ASSERT_TRUE(truth.attempt == std::tuple(Number(facts.app), facts.index, facts.attempt))
          << "an id was used twice";
      ASSERT_TRUE(facts.state == AllocationState::kEnded || !acknowledged_exits_.contains(id))
          << "an acknowledged exit is missing";
    }
  }

  std::string Unfinished() const {
    std::string text;
    for (const auto& [id, app] : view().apps.by_id()) {
      if (!app->retired())
        absl::StrAppend(&text, "\n", app->facts.settings.name, " runs ", app->totals.running(),
                        " and has finished ", app->finished, "; ", WhyWaiting(view(), *app).text);
    }
    return text;
  }

  bool AllDone() const {
    if (daemon_ == nullptr || !std::ranges::all_of(machines_, [](const Machine& machine) {
          return machine.node.running().empty();
        }))
      return false;
    return std::ranges::all_of(jobs_, [&](const Job& job) {
      const App* const app = view().apps.Find(job.id);
      if (app == nullptr || !app->retired()) return false;
      const RequestSpec& request = job.spec.requests[0];
      const bool may_fail = request.time_limit || request.requeue != Requeue::kAlways;
      EXPECT_TRUE(job.cancel_at >= 0 ||
                  app->finished + (may_fail ? app->failed : 0) == request.number)
          << job.spec.settings.name << " ended wrongly";
      return true;
    });
  }

  const Config config_ =
      ParseQueueFile(
          "preemption: {min_after: 1s, share_after: 2s, priority_after: 2s, grace: 1s}\n"
          "queues: [{name: a, min: {cpu: 3}, max: {cpu: 6}}, {name: b, queues: [{name: x}, {name: "
          "y}]}]")
          .value();
  Dice dice_;
  FakeDisk disk_;
  int step_ = 0;
  bool faulty_ = true;
  int64_t steps_with_holds_ = 0;
  absl::Time now_ = absl::UnixEpoch();
  std::unique_ptr<SimulatedDaemon> daemon_;
  ModelNode::Starts starts_;
  std::set<uint64_t> acknowledged_exits_;
  std::set<std::pair<uint64_t, absl::Time>> reports_;
  std::deque<Machine> machines_;
  std::deque<Job> jobs_;
  std::deque<std::function<std::shared_ptr<Task>()>> requests_;
  std::deque<std::function<std::shared_ptr<Task>()>> delayed_;
  std::deque<Reply> replies_;
};

TEST(FaultSimulation, AGangStartsWholeThoughThePlannerTakesAGapThatItCountedOn) {
  spdlog::set_level(spdlog::level::off);
  World(2001).Run();
}

TEST(FaultSimulation, LosesNothingAndFinishesAllWork) {
  spdlog::set_level(spdlog::level::off);
  const char* const chosen = std::getenv("FAULT_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  const auto parse = [](const std::string& text) { return ParseInteger(text, 0, 1'000'000'000); };
  const Range<int64_t> seeds =
      ParseRange<int64_t>(chosen != nullptr ? chosen : absl::StrCat("1..", Scaled(200)), parse)
          .value();
  World::Coverage coverage;
  for (int64_t seed = seeds.low; seed <= seeds.high; ++seed) {
    World world(seed);
    world.Run();
    ASSERT_FALSE(HasFailure()) << "to replay it: FAULT_SEEDS=" << seed;
    world.AddTo(coverage);
  }
  if (chosen != nullptr) return;
  EXPECT_GT(coverage.steps_with_holds, Scaled(1000));
  EXPECT_GT(coverage.endings[EndReason::kPreempted], Scaled(50));
  EXPECT_GT(coverage.endings[EndReason::kGangBroken], Scaled(20));
  EXPECT_GT(coverage.endings[EndReason::kTimeLimit], Scaled(100));
  EXPECT_GT(coverage.endings[EndReason::kRequeued], Scaled(20));
}

}  // namespace
}  // namespace fairshare
