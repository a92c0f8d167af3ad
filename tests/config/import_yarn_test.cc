#include "config/import_test.h"

namespace fairshare {
namespace {

using testing::HasSubstr;

std::string Allocations(const std::string& body) {
  return "<allocations>" + body + "</allocations>";
}

// With no placement and no AM share, so that a test need not spell those out.
std::string Bare(const std::string& body) {
  return Allocations(body + R"(<queueMaxAMShareDefault>-1</queueMaxAMShareDefault>
<queuePlacementPolicy><rule name="reject"/></queuePlacementPolicy>)");
}

testing::AssertionResult QueuesImportAs(const std::string& body, const std::string& expected) {
  return ImportsAs(Bare(body), "routing: [{reject: true}]\n" + expected,
                   {.no_default_queue = true});
}

TEST(ImportYarn, SpellsOutYarnsDefaults) {
  EXPECT_TRUE(ImportsAs(Allocations(R"(<queue name="a"/>)"), R"(
policy: fair
routing: [{to: "{requested}", create: true, create_levels: 32}, {to: "root.{user}", create: true}]
child_template: {max_driver_share: 0.5}
queues: [{name: a, max_driver_share: 0.5}, {name: default, max_driver_share: 0.5}])"));
}

TEST(ImportYarn, ThePolicyIsNotInheritedAndDefaultsReachEveryQueue) {
  EXPECT_TRUE(QueuesImportAs(R"(
<queueMaxAppsDefault>7</queueMaxAppsDefault><queueMaxResourcesDefault>40%</queueMaxResourcesDefault>
<userMaxAppsDefault>3</userMaxAppsDefault><user name="ana"><maxRunningApps>9</maxRunningApps></user>
<queue name="root"><schedulingMode>DRF</schedulingMode>
  <pool name=" a "><maxRunningApps>2147483647</maxRunningApps><maxAMShare>.25f</maxAMShare></pool>
  <queue name="p" type="parent"><maxChildResources>1024mb,1vcores</maxChildResources></queue>
</queue>)",
                             R"(
max: &max {cpu: 40%, memory: 40%}
max_apps: 7
limits: [{user: ana, max_apps: 9}, {user: "*", max_apps: 3}]
queues:
  - {name: a, policy: fair, max: *max, max_apps: 1000000, max_driver_share: 0.25}
  - {name: p, policy: fair, max: *max, max_apps: 7, child_template: {max: {cpu: 1, memory: 1Gi}, max_apps: 7}})"));
}

TEST(ImportYarn, ReadsEverySpellingOfResources) {
  for (const auto& [text, max] : std::map<std::string, std::string>{
           {"2VCORES 1025.9 MB", "{cpu: 2, memory: 1025Mi}"},
           {"memory-mb = 2048, yarn.io/gpu=1,", "{memory: 2Gi, gpu: 1}"},
           {"10.5 % memory, 150% cpu", "{cpu: 100%, memory: 10.5%}"},
           {"vcores=75%", "{cpu: 75%}"},
           {"memory-mb=9223372036854775807", "{memory: 4E}"},
           {"1<!-- a comment -->0 mb, 0 vcores", "{cpu: 0, memory: 10Mi}"}}) {
    EXPECT_TRUE(
        QueuesImportAs(R"(<queue name="a"><maxResources>)" + text + "</maxResources></queue>",
                       "policy: fair\nqueues: [{name: a, max: " + max + "}]"));
  }
}

TEST(ImportYarn, TakesWhatYarnLoadsAndWeWouldRefuse) {
  const std::string body = R"(
<queue name="Prod"><weight>4e6</weight><minResources>2048 mb, 1 vcores</minResources></queue>
<queue name="prod"><weight>-1</weight><minResources>50%</minResources></queue>
<queue name="Prod"><maxResources>1024 mb, 2 vcores</maxResources></queue>
<queue name="p"><weight>8</weight><schedulingPolicy>fifo</schedulingPolicy><queue name="null"/></queue>)";
  EXPECT_TRUE(QueuesImportAs(body, R"(
policy: fair
queues:
  - {name: Prod, weight: 1000000, min: {cpu: 1, memory: 2Gi}, max: {cpu: 2, memory: 2Gi}}
  - {name: prod_2, weight: 0}
  - {name: p, weight: 2, queues: [{name: "null"}]})"));
  EXPECT_THAT(WarningsOf(Bare(body)),
              testing::AllOf(HasSubstr("peer:3: root.prod_2: renamed from \"prod\""),
                             HasSubstr("peer:3: root.prod_2: this percentage is left out"),
                             HasSubstr("peer:4: root.Prod: the max of memory is raised"),
                             HasSubstr("peer:5: root.p: fifo is only for leaves")));
}

TEST(ImportYarn, TheNearestContainerSizeHolds) {
  EXPECT_TRUE(
      QueuesImportAs(R"(<queue name="p"><maxContainerAllocation>vcores=2</maxContainerAllocation>
<queue name="big"><maxContainerAllocation>vcores=8</maxContainerAllocation></queue><queue name="b"/></queue>)",
                     R"(
policy: fair
queues: [{name: p, queues: [{name: big, max_allocation: {cpu: 8}}, {name: b, max_allocation: {cpu: 2}}]}])"));
}

constexpr const char* kPreempting = R"(
<fairSharePreemptionTimeout>5</fairSharePreemptionTimeout>
<defaultFairSharePreemptionTimeout>90</defaultFairSharePreemptionTimeout>
<queue name="p"><minSharePreemptionTimeout>120</minSharePreemptionTimeout><allowPreemptionFrom>no</allowPreemptionFrom>
  <queue name="a"><allowPreemptionFrom>true</allowPreemptionFrom>
    <fairSharePreemptionThreshold>300</fairSharePreemptionThreshold></queue></queue>)";

TEST(ImportYarn, KeepsPreemption) {
  EXPECT_TRUE(QueuesImportAs(kPreempting, R"(
policy: fair
preemption: {share_after: 90s, threshold: 0.5}
queues: [{name: p, preemption: {min_after: 2m}, preemptible: false, queues: [{name: a, preemption: {threshold: 1}}]}])"));
}

TEST(ImportYarn, FollowsTheSiteSettings) {
  const ImportOptions options{.yarn_site = {"site.xml", R"(<configuration>
<property><name>yarn.scheduler.fair.allow-undeclared-pools</name><value> FALSE </value></property>
<property><name>yarn.scheduler.maximum-allocation-mb</name><value>8192</value></property>
<property><name>yarn.scheduler.fair.sizebasedweight</name><value>true</value></property></configuration>)"}};
  const Config config = ConfigOf(Allocations(kPreempting), options);
  EXPECT_EQ(config.routing, ParseQueueFile(R"(routing:
  - {to: "{requested}", or_next: true, refuse_if: [barred, parent], unless: {requested_like: '(?i)^(root\.)?default$'}}
  - {to: "root.{user}", refuse_if: [barred, parent]}
  - {to: root.default, create: true})")
                                ->routing);
  EXPECT_EQ(config.root.settings.max_allocation.amounts,
            (NamedAmounts{{"memory", 8.0 * (1 << 30)}}));
  EXPECT_EQ(config.root.settings.contention.share_after, absl::InfiniteDuration());
  EXPECT_THAT(
      WarningsOf(Allocations(kPreempting), options),
      testing::AllOf(HasSubstr("sizebasedweight"), HasSubstr("peer:3: this timeout is left out")));
}

TEST(ImportYarn, AccessAddsUpDownTheTree) {
  EXPECT_TRUE(QueuesImportAs(R"(<queue name="root">
<aclSubmitApps>ana </aclSubmitApps><aclAdministerApps> ops</aclAdministerApps>
<queue name="a"><aclSubmitApps>ben,*,{user} ml</aclSubmitApps></queue>
<queue name="b"><aclSubmitApps> *</aclSubmitApps></queue></queue>)",
                             R"(
policy: fair
submit: {users: [ana]}
admin: {groups: [ops]}
queues: [{name: a, submit: {users: [ana, ben], groups: [ml]}}, {name: b, submit: {users: ["*"]}}])"));
  EXPECT_THAT(WarningsOf(Bare(R"(<queue name="a"><aclSubmitApps>ana</aclSubmitApps></queue>)")),
              HasSubstr("root.a: its submit list (users [ana], groups []) kept nobody out"));
}

TEST(ImportYarn, SaysWhereAndWhyYarnWouldRefuseIt) {
  for (const auto& [body, cause] : std::map<std::string, std::string>{
           {"<queue name='a.b'/>", "has a dot"},
           {"<queue/>", "needs a name"},
           {"<queue name='a' name='b'/>", "an attribute is repeated"},
           {"<queue name='a'></pool>", "not well-formed"},
           {"<queue name='root'/><queue name='a'/>", "must be inside it"},
           {"<queue name='a'><aclSubmitApps/></queue>", "<aclSubmitApps>: it has no value"},
           {"<queue name='a'><weight>1,5</weight></queue>", "not a number"},
           {"<queue name='a'><maxResources>4 gb, 2 vcores</maxResources></queue>",
            "needs both mb and vcores"},
           {"<queue name='a'><maxResources>vcores=2, memory-mb=5%</maxResources></queue>",
            "no percentage"},
           {"<queue name='a' type='parent'><reservation/></queue>", "cannot have it"},
           {"<userMaxAppsDefault>3000000000</userMaxAppsDefault>", "up to 2147483647"},
           {"<defaultQueueSchedulingPolicy>FIFO</defaultQueueSchedulingPolicy>", "cannot be fifo"},
           {"<queuePlacementPolicy><rule name='specified'/></queuePlacementPolicy>", "get past"},
           {"<queuePlacementPolicy><rule name='user'/><rule name='reject'/></queuePlacementPolicy>",
            "never be reached"},
           {"<queuePlacementPolicy><rule name='usr'/></queuePlacementPolicy>",
            "did you mean \"user\""}}) {
    const auto imported = ImportText(Allocations("\r\n\n" + body));
    EXPECT_TRUE(Fails(imported, "peer:3: ")) << body;
    EXPECT_TRUE(Fails(imported, cause));
  }
}

TEST(ImportYarn, ExpandsEntitiesButReadsNoFileAndStaysSmall) {
  const auto with = [](const std::string& entities, const std::string& name) {
    return "<!DOCTYPE allocations [" + entities + "]>\n" +
           Allocations("<!-- &no; --><queue name='" + name + "'/>");
  };
  EXPECT_EQ(ConfigOf(with("<!ENTITY a 'x&b;'><!ENTITY b \"y\">", "&a;&amp;b;"))
                .root.children[0]
                .settings.name,
            "xy&b;");
  EXPECT_TRUE(Fails(ImportText(with("<!ENTITY a SYSTEM 'other.txt'>", "&a;")),
                    "peer:2: the entity \"a\" is not defined"));
  EXPECT_TRUE(Fails(ImportText(with("<!ENTITY a '&a;'>", "&a;")), "more than the limit"));
  std::string bomb = "<!ENTITY e0 ''>";
  for (int level = 1; level <= 12; ++level) {
    const std::vector<std::string> copies(10, absl::StrCat("&e", level - 1, ";"));
    absl::StrAppend(&bomb, "<!ENTITY e", level, " '", absl::StrJoin(copies, ""), "'>");
  }
  EXPECT_TRUE(Fails(ImportText(with(bomb, "&e12;")), "more than the limit of 1 MiB"));
}

TEST(ImportYarn, RefusesADeepTree) {
  std::string opening;
  std::string closing;
  for (int level = 0; level < 50'000; ++level) {
    opening += "<queue name='a'>";
    closing += "</queue>";
  }
  EXPECT_TRUE(Fails(ImportText(Allocations(opening + closing)), "limit of 32 levels"));
}

TEST(ImportYarn, TextStaysText) {
  const std::string text =
      Bare(R"(<queue name="a&quot;}: #\ é"/><queue name="b&#10;weight: 9&#27;[2J">
<schedulingPolicy>x.y&#10;max_apps: 0</schedulingPolicy></queue>)");
  const Config config = ConfigOf(text);
  EXPECT_EQ(config.root.children[0].settings.name, "a\"}: #\\ é");
  EXPECT_EQ(config.root.children[1].settings,
            (QueueSettings{
                .name = "b_weight:_9_[2J_2", .policy = Policy::kFair, .share_by = ShareBy::kApp}));
  EXPECT_THAT(WarningsOf(text) + ImportText(text)->queue_file, testing::Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace fairshare
