#include "config/import_test.h"

namespace fairshare {
namespace {

using testing::HasSubstr;

constexpr const char* kSlurmDump = R"(# Cluster - 'cluster_name':MaxTRESPerJob=node=50
Cluster - 'tux':Fairshare=1:QOS='normal':MaxJobs=20
Parent - 'root'
User - 'root':DefaultAccount='root':AdminLevel='Administrator':Fairshare=1
Account - 'science':Description='a: b # c':Fairshare=30:GrpTRES=cpu=64,gres/gpu:a100=4,mem=2048,node=3
Account - 'arts':Fairshare=10:GrpJobs=7:MaxWallDurationPerJob=2:00:00:MaxTRESPerJob=gres/gpu=2
Parent - 'science'
User - 'ana':DefaultAccount='physics':Coordinator='science':Fairshare=2
Account - 'physics':Fairshare=3:MaxJobs=5
Parent - 'physics'
User - 'ana':DefaultAccount='physics':Fairshare=2147483647
User - 'ben':DefaultAccount='arts':GrpTRES=cpu=8:GrpTRESMins=cpu=100
Parent - 'arts'
User - 'ben':DefaultAccount='arts'
)";

constexpr const char* kSlurmConf = R"(ClusterName=tux
PriorityType=priority/multifactor   # comment
PriorityDecayHalfLife=14-0
KillWait = 30
DefMemPerNode=4096
PreemptMode=REQUEUE
NodeName=DEFAULT CPUs=8
NodeName=n[1-3] \
  Features=fast,ib
PartitionName=DEFAULT MaxTime=2-00:00:00
PartitionName=main Nodes=ALL Default=YES DefaultTime=4:00:00
PartitionName=gpu Nodes=n3 DefaultTime=240 AllowGroups=ml
)";

TEST(ImportSlurm, AccountsBecomeQueuesWithTheirSharesLimitsAndUsers) {
  const Config expected = ParseQueueFile(R"(
resources: {"gpu:a100": count}
routing:
  - {to: "{requested}"}
  - {to: root.root, if: {users: [root]}}
  - {to: root.science.physics, if: {users: [ana]}}
  - {to: root.arts, if: {users: [ben]}}
queues:
  - {name: root, submit: {users: [root]}, limits: [{user: "*", max_apps: 20}]}
  - name: science
    weight: 30
    max: {cpu: 64, "gpu:a100": 4, memory: 2Gi}
    admin: {users: [ana]}
    queues:
      - {name: science, weight: 2, submit: {users: [ana]}, limits: [{user: "*", max_apps: 20}]}
      - name: physics
        weight: 3
        submit: {users: [ana, ben]}
        limits: [{user: "*", max_apps: 5}, {user: ben, max: {cpu: 8}, max_apps: 5}]
  - name: arts
    weight: 10
    max_apps: 7
    max_per_app: {gpu: 2}
    max_time_limit: 2h
    submit: {users: [ben]}
    limits: [{user: "*", max_apps: 20}]
)")
                              .value();
  EXPECT_THAT(Differences(expected, ConfigOf(kSlurmDump)), testing::IsEmpty());
  EXPECT_THAT(
      WarningsOf(kSlurmDump),
      testing::AllOf(
          HasSubstr(
              "peer:5: root.science: of the account science, these have no equal: GrpTRES=node=3"),
          HasSubstr("GrpTRESMins=cpu=100"), HasSubstr("AdminLevel=Administrator")));
}

TEST(ImportSlurm, TheClustersSettingsApplyAtTheTopAndNodesBecomeNotes) {
  const Config expected = ParseQueueFile(R"(
history: {half_life: 14d}
preemption: {grace: 30s}
default_resources: {memory: 4Gi}
max_time_limit: 2d
default_time_limit: 4h
routing: [{to: "{requested}"}, {to: root.default}]
queues: [{name: default}]
)")
                              .value();
  EXPECT_THAT(Differences(expected, ConfigOf(kSlurmConf)), testing::IsEmpty());
  EXPECT_THAT(WarningsOf(kSlurmConf),
              testing::AllOf(HasSubstr("on n[1-2], run `fairshare agent --labels "
                                       "partition=main,default_partition=main,features=fast+ib`"),
                             HasSubstr("on n3, run `fairshare agent --labels partition=main+gpu,"),
                             HasSubstr("peer:6: PreemptMode=REQUEUE is left out"),
                             HasSubstr("AllowGroups=ml")));

  const QueueSpec root = ConfigOf(kSlurmDump, {.slurm_conf = {"slurm.conf", kSlurmConf}}).root;
  EXPECT_EQ(root.children[1].settings.rules.max_time_limit, absl::Hours(48));
  EXPECT_EQ(root.children[2].settings.rules.default_time_limit, absl::Hours(2));
}

TEST(ImportSlurm, AFileAsPeopleTypeItGivesTheSameOrAnErrorWithItsLine) {
  const std::string clean = "Cluster - 'c'\nParent - 'root'\nAccount - 'a':Fairshare=2\n";
  EXPECT_EQ(
      ConfigOf(
          "\xEF\xBB\xBF"
          "cluster - c\r\n\r\n  PARENT - \"Root\" \r\nAccount - A : fairshare = 2: # mine\r\n"),
      ConfigOf(clean));
  for (const auto& [line, error] :
       {std::pair("Account - b:Fairshare=many", "line 4: \"many\" is no value for Fairshare"),
        {"Parent - b", "line 4: the parent \"b\" is no account"},
        {"Account - a", "already on line 3"},
        {"Account - 'b", "peer:4: "}})
    EXPECT_THAT(std::string(ImportText(clean + line).status().message()), HasSubstr(error));
}

}  // namespace
}  // namespace fairshare
