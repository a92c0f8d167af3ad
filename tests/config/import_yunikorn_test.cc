#include "absl/strings/str_replace.h"
#include "config/import_test.h"

namespace fairshare {
namespace {

using testing::HasSubstr;

// Everything is on line 1.
std::string Partition(const std::string& children, const std::string& more = "") {
  return "partitions: [{queues: [{name: root, submitacl: '*', queues: [" + children + "]}], " +
         more + "}]";
}

std::string WithStockRules(const std::string& rest) {
  return "routing: [{to: '{requested}'}]\npreemption: {min_after: 30s}\n" + rest;
}

TEST(ImportYunikorn, SpellsOutYunikornsDefaults) {
  EXPECT_TRUE(ImportsAs("partitions: [{queues: [{name: A}, {name: default}]}]", R"(
preemption: {min_after: 30s}
submit: {}
routing: [{to: "{requested}", or_next: true}, {to: root.default}]
queues: [{name: a, policy: fifo}, {name: default, policy: fifo}])"));
}

TEST(ImportYunikorn, GuaranteesAreMinsAndWeights) {
  const std::string text = Partition(R"(
    {name: a, resources: {guaranteed: {vcore: 500m, memory: 1G}, max: {nvidia.com/gpu: 0, memory: 7Ei}}},
    {name: b, resources: {guaranteed: {vcore: 2}, max: {vcore: 0000000004, ephemeral-storage: 3Ki}}},
    {name: c, resources: {max: {vcore: 3}}},
    {name: d, resources: {max: {vcore: 0}}})");
  const std::string expected = WithStockRules(R"(
resources: {ephemeral-storage: bytes}
queues:
  - {name: a, policy: fifo, min: {cpu: 0.5, memory: 1G}, max: {gpu: 0, memory: 4E}}
  - {name: b, policy: fifo, weight: 4, min: {cpu: 2}, max: {cpu: 4, ephemeral-storage: 3Ki}}
  - {name: c, policy: fifo, weight: 6, max: {cpu: 3}}
  - {name: d, policy: fifo, weight: 11})");
  EXPECT_TRUE(ImportsAs(text, expected));
  EXPECT_THAT(WarningsOf(text), HasSubstr("peer:5: root.d: max is left out"));
  EXPECT_EQ(ConfigOf(text, {.capacity = {{"cpu", 100}}}).root.children[3].settings.weight, 200);
}

TEST(ImportYunikorn, PropertiesAndTemplatesGoDownTheTree) {
  const std::string text = Partition(R"({name: p, childtemplate: {maxapplications: 2},
    properties: {application.sort.policy: fair, preemption.delay: 1m30s, preemption.policy: Disabled},
    queues: [{name: a, properties: {preemption.policy: fence, priority.offset: 5}}, {name: q, parent: yes}]})");
  EXPECT_TRUE(ImportsAs(text, WithStockRules(R"(
queues:
  - name: p
    preemption: {min_after: 90s}
    preemptible: false
    child_template: &created {policy: fifo, max_apps: 2, preemption: {min_after: 30s}, preemptible: true}
    queues: [{name: a, preemptible: true}, {name: q, child_template: *created}])")));
  EXPECT_THAT(WarningsOf(text),
              testing::AllOf(HasSubstr("peer:3: root.p.a: the property \"priority.offset\""),
                             HasSubstr("no fences")));
}

TEST(ImportYunikorn, ALimitHoldsForEachName) {
  EXPECT_TRUE(ImportsAs(Partition("{name: a}", R"(preemption: {enabled: false}, limits: [
    {users: [ana, '*'], groups: [ml], maxapplications: 0x10, maxresources: {vcore: 1}}])"),
                        R"(
routing: [{to: "{requested}"}]
limits: [{user: ana, <<: &cap {max: {cpu: 1}, max_apps: 16}}, {user: "*", <<: *cap}, {group: ml, <<: *cap}]
queues: [{name: a, policy: fifo}])"));
}

TEST(ImportYunikorn, ChoosesAPartition) {
  const std::string text =
      "partitions:\n- {name: GPU, queues: [{name: g}]}\n- {queues: [{name: d}]}";
  EXPECT_EQ(ConfigOf(text).root.children.at(0).settings.name, "d");
  EXPECT_THAT(WarningsOf(text), HasSubstr("peer:2: the partition \"gpu\" is left out"));
  EXPECT_EQ(ConfigOf(text, {.partition = "gpu"}).root.children.at(0).settings.name, "g");
  EXPECT_TRUE(Fails(ImportText(text, {.partition = "cpu"}), R"(only "gpu", "default")"));
}

TEST(ImportYunikorn, FindsItInManifestsAndValuesAndKeepsTheirLines) {
  const std::string manifests = R"(kind: ConfigMap
metadata: {name: yunikorn-defaults}
data: {queues.yaml: "partitions: [{queues: [{name: old}]}]"}
---
kind: ConfigMap
metadata: {name: yunikorn-configs}
data:
  queues.yaml: |
    partitions:
      - queues:
          - name: new
)";
  EXPECT_EQ(ConfigOf(manifests).root.children.at(0).settings.name, "new");
  EXPECT_EQ(ConfigOf(absl::StrReplaceAll(manifests, {{"\n", "\r\n"}})), ConfigOf(manifests));
  EXPECT_EQ(ConfigOf(absl::StrReplaceAll("# a\n" + manifests, {{"\n", "\r"}})),
            ConfigOf(manifests));
  EXPECT_TRUE(Fails(ImportText(manifests + "            weight: 2\n"),
                    "peer:12:13: unknown key \"weight\""));
  EXPECT_EQ(ConfigOf("yunikornDefaults: {log.level: INFO}").routing.at(0).to,
            "root.{label:namespace}");
  EXPECT_EQ(ConfigOf("partitions: []").root.settings.submit, AccessList());
  EXPECT_THAT(WarningsOf(""), HasSubstr("sets up no queues"));
  EXPECT_TRUE(Fails(ImportText("queues: [{name: a}]"), "already a queue file"));
  EXPECT_TRUE(Fails(ImportText("kind: Pod"), "peer:1:1: this is neither"));
}

TEST(ImportYunikorn, SaysWhereAndWhyYunikornWouldRefuseIt) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {Partition("{name: a.b}"), "1 to 64 letters"},
           {Partition("{name: a}, {name: A}"), "name of a sibling"},
           {Partition("{name: a, parent: 'true'}"), "without quotes"},
           {Partition("{name: a, submitacl: 'ana  ml'}"), "only one space"},
           {Partition("{name: a, resources: {max: {memory: 1.5Gi}}}"), "not a whole number"},
           {Partition("{name: a, resources: {max: {memory: 8Ei}}}"), "64 bits"},
           {Partition("{name: a, resources: {max: {vcore: 1}, guaranteed: {vcore: 2}}}"),
            "above the queue's max"},
           {Partition("{name: a, resources: {guaranteed: {x: 1}}, queues: [{name: b, resources: "
                      "{guaranteed: {x: 2}}}]}"),
            "children's guarantees"},
           {Partition("{name: a, maxapplications: 2, queues: [{name: b}]}"),
            "from 1 to the parent's 2"},
           {Partition("{name: a, limits: [{groups: ['*'], maxapplications: 1}]}"),
            "named group before it"},
           {Partition("{name: a, limits: [{users: [b], maxapplications: 2}]}",
                      "limits: [{users: ['*'], maxapplications: 1}]"),
            "in a queue above"},
           {Partition("", "nodesortpolicy: fair"), "expected keys and values"},
           {Partition("", "placementrules: [{name: nosuch}]"), "unknown rule"},
           {Partition("", "placementrules: [{name: fixed, value: root.a}]"), "create is false"},
           {Partition("", "placementrules: [{name: user, filter: {users: ['a(']}}]"),
            "regular expression"},
           {"partitions: [{queues: [{name: root, resources: {max: {vcore: 1}}}]}]",
            "root queue cannot"}}) {
    EXPECT_TRUE(Fails(ImportText(text), "peer:1:")) << text;
    EXPECT_TRUE(Fails(ImportText(text), cause));
  }
}

TEST(ImportYunikorn, GivesOddResourcesUsableNames) {
  std::string max = "'a b': 1, Memory: 2, gpu: 3, nvidia.com/gpu: 4";
  for (int i = 0; i < 12; ++i) absl::StrAppend(&max, ", x", i, ": 1");
  const std::string text = Partition("{name: a, resources: {max: {" + max + "}}}");
  EXPECT_THAT(ConfigOf(text).root.children.at(0).settings.max.amounts,
              testing::IsSupersetOf(
                  NamedAmounts{{"a_b", 1}, {"Memory_2", 2}, {"gpu", 3}, {"nvidia.com/gpu", 4}}));
  EXPECT_THAT(WarningsOf(text), HasSubstr("\"x9\" is left out everywhere"));
}

}  // namespace
}  // namespace fairshare
