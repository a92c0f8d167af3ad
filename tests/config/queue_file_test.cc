#include "config/queue_file.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "config/review.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

constexpr const char* kClean = R"(policy: fair
resources: {scratch: bytes}
queues:
  - name: prod
    weight: 3
    min: {cpu: 0.5, memory: 1536Mi}
    max: {cpu: 80%, gpu: 0, scratch: 1G}
    queues:
      - {name: etl, policy: fifo, weight: 2}
      - {name: web, weight: 2}
)";

std::string ErrorOf(const std::string& text) {
  return std::string(ParseQueueFile(text).status().message());
}

TEST(QueueFile, ReadsSettingsAndInheritsThePolicy) {
  const Config config = ParseQueueFile(kClean).value();
  const QueueSpec& prod = config.root.children.at(0);
  EXPECT_EQ(prod.settings,
            (QueueSettings{
                .name = "prod",
                .policy = Policy::kFair,
                .weight = 3,
                .min = {.amounts = {{"cpu", 0.5}, {"memory", 1'610'612'736}}},
                .max = {.amounts = {{"gpu", 0}, {"scratch", 1e9}}, .percents = {{"cpu", 80}}}}));
  EXPECT_EQ(prod.children.at(0).settings.policy, Policy::kFifo);
  EXPECT_EQ(prod.children.at(1).settings.policy, Policy::kFair);
}

TEST(QueueFile, AsPeopleTypeItGivesTheSameResult) {
  const std::vector<std::string> variants = {
      absl::StrCat("\xEF\xBB\xBF", kClean),
      absl::StrCat("# Our queues\n---\n", kClean, "...\n"),
      absl::StrCat(kClean, "---\n"),
      absl::StrReplaceAll(kClean, {{"\n", "\r\n"}}),
      absl::StrReplaceAll(kClean, {{"weight: 3", "weight: '3'"},
                                   {"0.5", "\"500m\""},
                                   {"1536Mi", "1.5 GiB"},
                                   {"80%", "80 %"}}),
      absl::StrReplaceAll(kClean,
                          {{"fair", "FAIR"}, {"fifo", "Fifo"}, {"bytes", "Bytes"}, {"cpu", "CPU"}}),
      absl::StrReplaceAll(kClean,
                          {{"- {name: etl", "- &etl {name: etl"},
                           {"{name: web, weight: 2}", "{<<: *etl, name: web, policy: fair}"}}),
      R"({"policy":"fair","resources":{"scratch":"bytes"},"queues":[{"name":"prod","weight":3,"min":{"cpu":0.5,"memory":"1536Mi"},
          "max":{"cpu":"80%","gpu":0,"scratch":"1G"},"queues":[{"name":"etl","policy":"fifo","weight":2},{"name":"web","weight":2}]}]})"};
  for (const std::string& variant : variants) {
    const absl::StatusOr<Config> config = ParseQueueFile(variant);
    ASSERT_TRUE(IsOk(config)) << variant;
    EXPECT_EQ(*config, ParseQueueFile(kClean).value()) << variant;
  }
}

TEST(QueueFile, ReportsEveryErrorWithItsPlace) {
  EXPECT_EQ(ErrorOf("queues:\n  - name: a\n    wieght: 2\n  - name: b\n    max: {memory: 4096, "
                    "gpus: 1}\n    name: c\n"),
            "queues.yaml:3:5: unknown key \"wieght\"; did you mean \"weight\"?\n"
            "queues.yaml:5:19: memory: the size \"4096\" needs a unit, as in 512Mi, 8Gi or 10GB\n"
            "queues.yaml:5:25: unknown resource kind \"gpus\"; did you mean \"gpu\"? (new kinds go "
            "under `resources` in the queue file)\n"
            "queues.yaml:6:5: the key \"name\" is repeated; it is also on line 4");
}

TEST(QueueFile, RefusesWhatIsWrongOrAmbiguous) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "empty"},
      {"- name: a", "expected keys and values"},
      {"queues: {name: a}", "expected a list"},
      {"queues: [a]", "expected keys and values"},
      {"queues: [{weight: 1}]", "\"name\" is missing"},
      {"queues: [{name: ''}]", "name is empty"},
      {"queues: [{name: a.b}]", "has a dot"},
      {"queues: [{name: a}, {name: A}]", "letter case"},
      {"queues: [{name: a, weight: -1}]", "must be 0 or from"},
      {"queues: [{name: a, weight: .nan}]", "not a number"},
      {"queues: [{name: a, weight: }]", "no value"},
      {"queues: [{name: a, min: {cpu: 0,5}}]", "comma"},
      {"queues: [{name: a, min: {cpu: 5}, max: {cpu: 4}}]", "above the queue's max"},
      {"queues: [{name: a, max: {cpu: 101%}}]", "0% to 100%"},
      {"queues: [{name: a, policy: lifo}]", "not one of drf, fair, fifo"},
      {"policy: fifo\nqueues: [{name: a}]", "only a leaf"},
      {"limits: [{user: a, group: b, max_apps: 1}]", "either `user` or `group`"},
      {"limits: [{user: a, max_apps: 1}, {user: a, max_apps: 2}]", "already has a limit"},
      {"limits: [{user: a}]", "limits nothing"},
      {"routing: [{to: {user}}]", "in quotes"},
      {"routing: [{to: '{usr}'}]", "only {requested}"},
      {"submit: {users: 'ana, ben'}", "write a list"},
      {"{default_time_limit: 2h, max_time_limit: 1h}", "above the max_time_limit"},
      {"name: prod", "\"root\""},
      {"preemption: {min_afer: 30s}", "did you mean \"min_after\""},
      {"preemption: on", "say when"},
      {"preemption: {threshold: 1.5}", "not from 0 to 1"},
      {"hold_limit: 0s", "shorter than a second"},
      {"queues: []\n---\nqueues: []", "3:1: a second document"},
      {"queues: &loop [{name: a, queues: *loop}]", "inside its own anchor"},
      {"queues:\n\t- name: a", "not tabs"},
      {",", "queues.yaml:1:1"},
      {"```yaml\nqueues: []\n```", "Markdown fence"},
      {std::string(10'000, '['), "deeper than the limit"}};
  for (const auto& [text, cause] : cases) EXPECT_TRUE(Fails(ParseQueueFile(text), cause)) << text;
  // Only a recent yaml-cpp reads such lines.
  const absl::StatusOr<Config> with_cr = ParseQueueFile("# Queues\rqueues: [{name: a}]\r");
  EXPECT_TRUE(with_cr.ok() ? with_cr->root.children.at(0).settings.name == "a"
                           : static_cast<bool>(Fails(with_cr, "CR alone")));
}

TEST(QueueFile, WarnsOfWhatIsLegalButLikelyWrong) {
  EXPECT_THAT(Warnings(ParseQueueFile(kClean).value()), testing::IsEmpty());
  EXPECT_THAT(
      Warnings(ParseQueueFile(R"(routing:
  - to: "b.{user}"
  - to: b
  - reject: true
queues:
  - name: b
  - {name: a, min: {cpu: 4}, queues: [{name: x, min: {cpu: 3}}, {name: y, min: {cpu: 3}}]})")
                   .value()),
      testing::ElementsAre(testing::StartsWith("queues.yaml:7: the mins of root.a's children add "
                                               "up to 6 cpu, above its own min of 4"),
                           testing::StartsWith("queues.yaml:2: this rule never applies"),
                           testing::StartsWith("queues.yaml:4: this rule is never reached")));
}

TEST(QueueFile, RefusesAnAliasBomb) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 30; ++level) {
    absl::StrAppend(&bomb, "a", level, ": &a", level, " [");
    for (int copy = 0; copy < 9; ++copy) absl::StrAppend(&bomb, "*a", level - 1, ", ");
    bomb += "]\n";
  }
  EXPECT_TRUE(Fails(ParseQueueFile(bomb), "aliases expand"));
}

TEST(QueueFile, AllowsThirtyTwoLevels) {
  std::string queue = "{name: q}";
  for (int depth = 1; depth < 32; ++depth) queue = absl::StrCat("{name: q, queues: [", queue, "]}");
  EXPECT_TRUE(IsOk(ParseQueueFile(absl::StrCat("queues: [", queue, "]"))));
  EXPECT_TRUE(Fails(ParseQueueFile(absl::StrCat("queues: [{name: q, queues: [", queue, "]}]")),
                    "limit of 32"));
}

}  // namespace
}  // namespace fairshare
