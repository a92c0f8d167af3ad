#include "support/random_cluster.h"

#include "absl/strings/str_cat.h"

namespace fairshare {
namespace {

NamedAmounts RandomAmounts(Dice& dice, int most) {
  NamedAmounts amounts;
  if (!dice.OneIn(4)) amounts["cpu"] = dice.Between(1, 2 * most) / 2.0;
  if (dice.OneIn(2)) amounts["memory"] = dice.Between(1, 2 * most) * kGi;
  if (amounts.empty() || dice.OneIn(4)) amounts["gpu"] = dice.Between(1, std::max(1, most / 3));
  return amounts;
}

QueueSpec RandomQueue(Dice& dice, const std::string& name, const std::string& path, int depth,
                      std::vector<std::string>& leaves) {
  QueueSpec queue{
      .settings = {.name = name, .weight = dice.Pick({1.0, 1.0, 1.0, 2.0, 3.0, 0.5, 0.0})}};
  QueueSettings& settings = queue.settings;
  if (depth > 0 && dice.OneIn(4)) settings.min.amounts = RandomAmounts(dice, 12);
  if (dice.OneIn(6)) {
    settings.max.amounts = RandomAmounts(dice, 20);
    if (dice.OneIn(5)) settings.max.amounts["gpu"] = 0;
  } else if (dice.OneIn(8)) {
    settings.max.percents["cpu"] = dice.Between(10, 80);
  }
  if (depth == 3 || (depth > 0 && !dice.OneIn(3))) {
    settings.policy = dice.Pick({Policy::kDrf, Policy::kDrf, Policy::kFair, Policy::kFifo});
    if (dice.OneIn(4)) settings.share_by = ShareBy::kApp;
    leaves.push_back(path);
    return queue;
  }
  settings.policy = dice.OneIn(4) ? Policy::kFair : Policy::kDrf;
  for (int i = dice.Between(depth == 0 ? 2 : 1, 4); i > 0; --i) {
    const std::string child = absl::StrCat("q", i);
    queue.children.push_back(
        RandomQueue(dice, child, absl::StrCat(path, ".", child), depth + 1, leaves));
  }
  return queue;
}

}  // namespace

Config RandomConfig(Dice& dice, std::vector<std::string>& leaves) {
  return {.root = RandomQueue(dice, "root", "root", 0, leaves)};
}

void AddRandomLimits(Dice& dice, QueueSpec& queue) {
  std::vector<Limit>& all = queue.settings.limits;
  const auto add = [&](Holder holder, const char* name, bool resources, bool apps) {
    Limit& limit = all.emplace_back(Limit{
        .holder = holder, .name = name, .driver_share = dice.Between(0, 4) / 4.0, .line = {1}});
    if (resources)
      limit.max = dice.OneIn(4) ? Bound{.percents = {{"cpu", dice.Between(10, 60)}}}
                                : Bound{RandomAmounts(dice, 8)};
    if (apps) limit.max_apps = dice.Between(0, 3);
  };
  if (dice.OneIn(5)) add(Holder::kUser, "*", true, dice.OneIn(3));
  if (dice.OneIn(8)) add(Holder::kUser, "ana", dice.OneIn(2), true);
  if (dice.OneIn(6)) add(Holder::kGroup, dice.Pick({"ml", "*"}), true, dice.OneIn(4));
  if (dice.OneIn(8)) add(Holder::kEveryone, "*", false, true);
  if (dice.OneIn(8)) add(Holder::kApp, "*", true, false);
  if (dice.OneIn(6)) add(Holder::kDrivers, "*", false, false);
  if (dice.OneIn(5)) queue.settings.half_life = absl::Minutes(1);
  for (QueueSpec& child : queue.children) AddRandomLimits(dice, child);
}

NodeSpec RandomNode(Dice& dice, const std::string& name) {
  NodeSpec node{.name = name,
                .capacity = {{"cpu", dice.Between(2, 16)}, {"memory", dice.Between(4, 32) * kGi}},
                .labels = {{"rack", dice.Pick({"a", "b", "c"})}, {"host", name}}};
  if (dice.OneIn(2)) node.capacity["gpu"] = dice.Between(1, 4);
  return node;
}

RequestSpec RandomRequest(Dice& dice, const std::string& name) {
  RequestSpec request{.name = name,
                      .mode = dice.OneIn(4) ? RequestMode::kKeep : RequestMode::kCount,
                      .number = dice.Pick({1, 2, 3, 5, 10, 1000}),
                      .resources = RandomAmounts(dice, dice.Pick({1, 2, 4, 12}))};
  if (dice.OneIn(5))
    request.selector["rack"] = {dice.Pick({"a", "b"}), dice.Pick({"b", "c", "nowhere"})};
  if (dice.OneIn(12)) request.selector["host"] = {absl::StrCat("n", dice.Between(0, 5))};
  if (dice.OneIn(3)) {
    request.command = std::make_shared<const Command>(
        Command{.arguments = {"work"}, .environment = {{"KEY", "secret"}}});
  }
  return request;
}

AppSpec RandomApp(Dice& dice, const std::vector<std::string>& leaves) {
  AppSpec app{.settings = {.name = "app",
                           .user = dice.Pick({"ana", "ben", "cy"}),
                           .priority = dice.Pick({0, 0, 0, 5, -1}),
                           .weight = dice.Pick({1.0, 1.0, 2.0, 0.0})},
              .queue = dice.From(leaves)};
  for (int i = dice.Pick({1, 1, 2, 4}); i > 0; --i)
    app.requests.push_back(RandomRequest(dice, absl::StrCat("r", i)));
  return app;
}

void AddRandomContention(Dice& dice, QueueSpec& queue, ContentionRules inherited) {
  ContentionRules& rules = inherited;
  if (queue.settings.name == "root" || dice.OneIn(4)) {
    for (absl::Duration* const after :
         {&rules.min_after, &rules.share_after, &rules.priority_after})
      *after = dice.OneIn(4) ? absl::InfiniteDuration() : absl::Seconds(dice.Pick({0, 3, 10}));
    rules.threshold = dice.Pick({1.0, 1.0, 0.5});
    rules.grace = absl::Seconds(dice.Pick({0, 5, 15}));
    rules.min_runtime = absl::Seconds(dice.Pick({0, 0, 20}));
    rules.hold_after = absl::Seconds(dice.Pick({0, 0, 5}));
    rules.hold_limit = absl::Minutes(dice.Pick({1, 120}));
    rules.preemptible = queue.settings.name == "root" || !dice.OneIn(3);
  }
  queue.settings.contention = rules;
  for (QueueSpec& child : queue.children) AddRandomContention(dice, child, rules);
}

void AddRandomHeavy(Dice& dice, const std::vector<std::string>& leaves, NodeSpec& node) {
  if (dice.OneIn(2)) node.ports = {{9000, 9000 + dice.Between(0, 6)}};
  if (dice.OneIn(2))
    node.volumes = {{"shared", int64_t{3} << 30, true}, {"own", int64_t{1} << 30, false}};
  if (dice.OneIn(4)) node.reserved[dice.From(leaves)] = {{"cpu", dice.Between(1, 2)}};
}

void AddRandomPlacement(Dice& dice, bool heavy, RequestSpec& request) {
  Placement& placement = request.placement;
  if (dice.OneIn(4)) {
    request.number = dice.Between(1, 6);
    placement.gang = true;
    if (dice.OneIn(4)) placement.same_label = "rack";
  }
  if (dice.OneIn(3) && request.mode == RequestMode::kCount) {
    request.number = std::min<int64_t>(request.number, 10);
    request.time_limit = absl::Seconds(dice.Pick({10, 60, 300}));
  }
  if (!heavy) return;
  if (request.resources.contains("gpu") && dice.OneIn(2))
    request.resources["gpu"] = dice.Pick({0.25, 0.6, 1.5});
  if (dice.OneIn(5)) placement.ports = dice.Between(1, 3);
  if (dice.OneIn(5)) placement.volumes = {dice.Pick({"shared", "own"})};
  placement.spread = dice.OneIn(6);
  if (dice.OneIn(6) && !request.selector.contains("rack")) placement.prefer["rack"] = {"a"};
}

}  // namespace fairshare
