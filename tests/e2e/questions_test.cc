// A lab's everyday questions, on the command line.
#include "e2e/cluster_test.h"
#include "gmock/gmock.h"

namespace fairshare {

namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Questions : public ClusterTest {
 protected:
  void SetUp() override {
    ServeQueues(
        "{preemption: {grace: 1s}, max_time_limit: 2h, queues: [{name: default, limits: [{user: "
        "ana, max: {cpu: 3}}]}]}");
    StartAgent("n1");
  }

  std::string WhyItFailed(Words flags) const {
    flags.insert(flags.begin(), "submit");
    return Run({"wait", std::string(absl::StripAsciiWhitespace(Output(flags)))}).out;
  }
};

TEST_F(Questions, WhatFollowsFromARemedy) {
  Output({"submit", "-n", "big", "-r", "cpu=6400", "--", "true"});
  Output({"update", "big", "-r", "cpu=1"});
  EXPECT_EQ(Run({"wait", "big"}).status, 0);

  Output({"submit", "-n", "first", "--hold", "--", "true"});
  Output({"submit", "-n", "second", "--after", "first", "--", "true"});
  Output({"cancel", "second"});
  Output({"rerun", "second"});
  EXPECT_THAT(Output({"explain", "second"}), HasSubstr("(first) to succeed"));
  Output({"cancel", "first"});
  EXPECT_TRUE(Exits(1, {"submit", "--after", "first", "--", "true"}, "will never run"));

  EXPECT_EQ(Output(Script({"run", "-t", "20s", "--signal", "USR1"}, "sleep 0.1; echo spared")),
            "spared\n");
  EXPECT_THAT(Output({"node", "drain", "n[1]"}), HasSubstr("drained"));
}

TEST_F(Questions, WhyDidMyJobFail) {
  EXPECT_THAT(WhyItFailed(Script({}, "echo out of luck; exit 7")),
              HasSubstr("index 0 on n1 exited with status 7\n    | out of luck"));
  EXPECT_THAT(WhyItFailed(Script({}, "kill -SEGV $$")), HasSubstr("was killed by SIGSEGV"));
  EXPECT_THAT(WhyItFailed({"-t", "1s", "--", "sleep", "60"}),
              HasSubstr("reached its time limit of 1s"));
  EXPECT_THAT(WhyItFailed({"--", "pyhton"}), HasSubstr("could not run pyhton: No such file"));
  EXPECT_THAT(WhyItFailed({"--output", "/nowhere/log", "--", "true"}),
              HasSubstr("cannot open /nowhere/log"));
  if (geteuid() == 0) {
    EXPECT_THAT(WhyItFailed({"--user", "ghost", "--", "true"}),
                HasSubstr("no account named \"ghost\""));
  }
  EXPECT_THAT(WhyItFailed(Script({"-c", "9", "--retries", "1"},
                                 "case $FAIRSHARE_INDEX.$FAIRSHARE_ATTEMPT in [1235].*) exit 5;; "
                                 "7.*) kill -ABRT $$;; 8.1) exit 1; esac")),
              ContainsRegex("4 indexes \\(1-3,5\\) on n1: each exited with status 5\n  index 7 on "
                            "n1 was killed by SIGABRT\n"));
}

TEST_F(Questions, WhatIsThisJobAndWhatIsOnThisNodeAndHowFullIsTheCluster) {
  StartAgent("n2");
  Output(Script({"submit", "-n", "train", "-t", "1h", "-r", "cpu=2", "--selector", "node=n1"},
                "seq 5; sleep 600"));
  Output({"node", "drain", "n1"});
  EXPECT_THAT(Output({"describe", "train"}),
              AllOf(HasSubstr("sh -c 'seq 5; sleep 600'"), HasSubstr("time limit     1h"),
                    HasSubstr("nodes          n1")));
  const nlohmann::json node = Json({"describe", "node", "n1"});
  EXPECT_EQ(node["allocations"][0]["app"], "train");
  EXPECT_EQ(node["node"]["drained_by"], node["allocations"][0]["ends_by"]);
  EXPECT_THAT(Output({"queues"}),
              AllOf(HasSubstr("2/4"), HasSubstr("50%"), HasSubstr("Out of service: cpu=2")));
  EXPECT_TRUE(Eventually([&] { return Output({"logs", "train", "--tail", "2"}) == "4\n5\n"; }));
  EXPECT_THAT(Output({"logs", "train", "--tail", "1", "--timestamps"}),
              ContainsRegex("^[-0-9]{10} [:0-9]{8} 5\n$"));
  EXPECT_THAT(Output(As("ana", {"whoami"})),
              AllOf(HasSubstr("2h"), HasSubstr("at most cpu=3 for you in root.default")));

  Output({"submit", "-n", "next", "--selector", "node=n1", "--", "true"});
  EXPECT_THAT(Output({"explain", "next"}), HasSubstr("fairshare node undrain n1"));
  Output({"update", "train", "--time-limit", "3h"});
  EXPECT_EQ(AppNamed("train")["time_limit_seconds"], 3 * 3600);
}

TEST_F(Questions, CanIMendItWithoutStartingOver) {
  Output(Script(
      {"submit", "-n", "sweep", "-c", "6", "--max-parallel", "1", "-r", "cpu=1", "--labels", "p=x"},
      absl::StrCat("[ $FAIRSHARE_INDEX = 0 ] || { ", kUntilGo, "}")));
  ASSERT_TRUE(Eventually([&] { return AppNamed("sweep")["finished"] == 1; }));
  Output({"update", "sweep", "--resources", "cpu=0.5", "--max-parallel", "3"});
  ASSERT_EQ(AllocationsOf("sweep").size(), 4);
  EXPECT_EQ(AllocationsOf("sweep")[3]["resources"]["cpu"], 0.5);
  EXPECT_THAT(Output(As("ana", {"cancel", "--labels", "p=x"})), Not(HasSubstr("sweep")));
  EXPECT_THAT(Output({"hold", "--queue", "default", "--state", "running"}),
              HasSubstr("is on hold"));
  Output({"cancel", "--labels", "p=x"});
  EXPECT_THAT(Run({"wait", "sweep"}).out, HasSubstr("cancelled by admin"));
  files.Write("go", "");
  Output({"rerun", "sweep", "-t", "5m", "-r", "cpu=2"});
  EXPECT_THAT(Output({"wait", "sweep"}), HasSubstr("5 succeeded"));
  EXPECT_EQ(AllocationsOf("sweep")[0]["index"], 1);
  EXPECT_EQ(AllocationsOf("sweep")[0]["resources"]["cpu"], 2);
}

TEST_F(Questions, WhatDidMyGroupUse) {
  Output({"run", "--labels", "project=x", "--", "true"});
  const std::string today = absl::FormatTime("%Y-%m-%d", absl::Now(), absl::UTCTimeZone());
  EXPECT_THAT(Output({"usage", "--since", "2d", "--until", today, "--by", "queue,label:project"}),
              AllOf(HasSubstr("through " + today), ContainsRegex("root.default +x +1"),
                    ContainsRegex("total +1")));
  EXPECT_EQ(Output({"usage", "--month", "2020-02", "--user", "ana"}),
            "Nothing was used by ana from 2020-02-01 through 2020-02-29, UTC.\n");
  EXPECT_TRUE(Exits(1, {"usage", "--by", "project"}, "label:KEY"));
}

}  // namespace

}  // namespace fairshare
