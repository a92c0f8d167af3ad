// What becomes of a command's output.
#include <sys/stat.h>

#include "e2e/cluster_test.h"

namespace fairshare {
namespace {

using Outputs = ClusterTest;
using testing::HasSubstr;

constexpr const char* kTakesTurns = "echo 1; echo 2 >&2; echo 3; echo 4 >&2";

TEST_F(Outputs, SubmitKeepsAllOfItInOrderInAFileThatOutlastsTheNode) {
  ServeQueues();
  StartAgent("n", {"--max-log", "64Ki", "--keep-logs", "64Ki", "--run-as", "root"});
  EXPECT_THAT(Run(Script({"submit"}, std::string(kTakesTurns) + "; seq 5 200000")).err,
              HasSubstr("goes to fairshare-1.out"));
  Output({"wait", "1"});
  const std::string all = Process({"seq", "200000"}).Wait().out;
  EXPECT_TRUE(ReadFile("fairshare-1.out").value() == all);
  EXPECT_TRUE(Output({"logs", "1"}) == all);

  Output(Script({"submit", "-c", "2"}, "[ $FAIRSHARE_INDEX = 0 ] || echo one"));
  Output({"wait", "2"});
  EXPECT_EQ(ReadFile("fairshare-2-1.out").value(), "one\n");
  EXPECT_FALSE(Exists("fairshare-2-0.out"));
  EXPECT_EQ(Output({"logs", "2"}), "1: one\n");
  std::filesystem::remove("fairshare-2-1.out");
  EXPECT_TRUE(Exits(1, {"logs", "2"}, "moved or deleted"));

  agents.clear();
  EXPECT_TRUE(Output({"logs", "1"}) == all);
}

TEST_F(Outputs, EachAttemptHasItsOwnPartOfTheFile) {
  ServeQueues();
  StartAgent("n");
  Output(Script({"submit", "--retries", "1"}, "echo try $FAIRSHARE_ATTEMPT; exit 1"));
  Run({"wait", "1"});
  EXPECT_EQ(ReadFile("fairshare-1.out").value(), "try 1\ntry 2\n");
  EXPECT_EQ(Output({"logs", "1", "--attempt", "1"}), "try 1\n");
  EXPECT_EQ(Output({"logs", "1"}), "try 2\n");
}

TEST_F(Outputs, AFileIsReadOnlyWithItsUsersRights) {
  if (geteuid() != 0) GTEST_SKIP() << "it needs two accounts";
  ServeQueues();
  StartAgent("n", {"--allow-users", "daemon"});
  const std::string drop_box = work.Write("drop-box", "");
  chmod(drop_box.c_str(), S_IWUSR | S_IWGRP | S_IWOTH);
  Output(As("daemon", {"submit", "--output", drop_box, "--", "echo", "hidden"}));
  Output({"wait", "1"});
  EXPECT_EQ(Run(As("daemon", {"logs", "1"})).out, "");

  // Neither here nor in that home may it write.
  chmod(".", S_IRWXU | S_IXGRP | S_IXOTH);
  Output(As("daemon", {"submit", "--", "echo", "kept"}));
  Output({"wait", "2"});
  const Outcome logs = Run(As("daemon", {"logs", "2"}));
  EXPECT_EQ(logs.out, "kept\n");
  EXPECT_THAT(logs.err, HasSubstr("only the node keeps"));
}

TEST_F(Outputs, TheTwoStreamsKeepTheirOrder) {
  ServeQueues();
  StartAgent("n");
  const auto merged = [&](const std::string& line) {
    return Process({"sh", "-c", "$0 " + line + " 2>&1", BINARY}, {"HOME=" + files.PathOf("home")})
        .Wait()
        .out;
  };
  EXPECT_EQ(merged(absl::StrCat("run -- sh -c '", kTakesTurns, "'")), "1\n2\n3\n4\n");
  // Each line waits until the node has it, as two pipes cannot tell a closer order.
  const std::string paced =
      "say() { echo $1 >&$2; until grep -qs $1 $0/n/running/*/$3; do sleep 0.01; done; }; "
      "say 1 1 stdout; say 2 2 stderr; say 3 1 stdout; say 4 2 stderr";
  EXPECT_EQ(Output(Script({"run"}, paced)), "1\n3\n");
  EXPECT_EQ(merged("logs 2"), "1\n2\n3\n4\n");
}

TEST_F(Outputs, AProgressBarOfAnArrayShowsWhileItRuns) {
  ServeQueues();
  StartAgent("n");
  const auto run = Spawn(
      Script({"run", "-c", "2"},
             std::string(R"([ $FAIRSHARE_INDEX = 1 ] && exit; printf '\r40%%' >&2; )") + kUntilGo));
  const std::string shown = files.PathOf("shown");
  ASSERT_TRUE(Eventually([&] { return Run({"logs", "1"}).err.starts_with("0: 40%"); }));
  const Process follower({"sh", "-c", "exec $0 logs -f 1 2>$1", BINARY, shown},
                         {"HOME=" + files.PathOf("home")});
  EXPECT_TRUE(Eventually([&] { return Text("shown") == "0: 40%\r"; }));
  files.Write("go", "");
  EXPECT_EQ(run->Wait().status, 0);
}

TEST_F(Outputs, NoPatternSilentlyMeansSomethingElse) {
  ServeQueues();
  StartAgent("n");
  EXPECT_TRUE(Exits(2, {"submit", "-c", "3", "--output", "out-%a.log", "--", "true"},
                    "add %i for the index"));
  EXPECT_TRUE(
      Exits(2, {"submit", "--output", "out-%y.log", "--", "true"}, "unknown placeholder \"%y\""));
  for (const char* const command : {"submit", "run"})
    EXPECT_TRUE(Exits(2, {command, "--output", "json", "--", "true"}, "write ./json"));
  EXPECT_EQ(Output({"run", "--output", "run-%j-100%%.out", "--", "echo", "hi"}), "");
  EXPECT_EQ(ReadFile("run-1-100%.out").value(), "hi\n");
  EXPECT_TRUE(Exits(0, {"run", "-c", "2", "--output", "all.log", "--", "echo", "hi"},
                    "all 2 will write to the one file"));
}

TEST_F(Outputs, OnTheNodeOneUsersOutputPushesOutOnlyTheirOwn) {
  ServeQueues();
  StartAgent("n", {"--keep-logs", "1Mi", "--allow-users", "daemon,bin"});
  Output(As("bin", {"run", "--", "echo", "small"}));
  for (int i = 0; i < 4; ++i) Output(As("daemon", {"run", "--", "seq", "100000"}));
  EXPECT_TRUE(Eventually([&] { return Run({"logs", "2"}).status == 1; }));
  EXPECT_EQ(Output({"logs", "1"}), "small\n");
}

TEST_F(Outputs, WithMaxLogTheNodeKeepsOnlyTheLatest) {
  ServeQueues();
  StartAgent("n", {"--max-log", "128Ki", "--run-as", "root"});
  Output({"run", "--", "seq", "500000"});
  const Outcome logs = Run({"logs", "seq"});
  EXPECT_THAT(logs.err, HasSubstr("has dropped"));
  EXPECT_THAT(logs.out, testing::EndsWith("499999\n500000\n"));
  EXPECT_LE(logs.out.size(), 192 << 10);
}

}  // namespace
}  // namespace fairshare
