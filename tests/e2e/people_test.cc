// Whose a name is, and what becomes of a person's tokens and work.
#include <sys/stat.h>

#include "e2e/cluster_test.h"

namespace fairshare {
namespace {

using People = ClusterTest;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST_F(People, ANameMeansYourOwnAppUnlessYouSayWhose) {
  Serve();
  Output(As("ana", {"submit", "-n", "train", "--room-only"}));
  EXPECT_TRUE(Exits(1, {"cancel", "train"}, "you have no app named \"train\""));
  EXPECT_TRUE(Exits(1, As("ben", {"explain", "train"}), "USER/train"));
  EXPECT_THAT(Output({"cancel", "ana/train"}), HasSubstr("is cancelled"));
}

TEST_F(People, AUsersTokenExpiresUnlessToldOtherwise) {
  Serve();
  const nlohmann::json usual = Json({"token", "create", "ana"})["token"];
  EXPECT_NEAR(usual.at("expires").get<double>() - usual.at("created").get<double>(), 90 * 86'400,
              1);
  EXPECT_FALSE(Json({"token", "create", "ben", "--expires", "never"})["token"].contains("expires"));
  EXPECT_FALSE(Json({"token", "create", "gpu-1", "--role", "node"})["token"].contains("expires"));
}

TEST_F(People, GroupsBelongToThePerson) {
  const std::string queues = "queues: [{name: lab, submit: {groups: [lab]}}, {name: default}]";
  ServeQueues(queues);
  Output({"token", "create", "ana", "--groups", "lab", "--file", files.PathOf("ana")});
  const Words to_lab = As("ana", {"submit", "-q", "lab", "--room-only"});
  Output(to_lab);
  Output({"token", "create", "ana"});
  Output(to_lab);
  Output({"token", "create", "ana", "--groups", "guests"});
  EXPECT_TRUE(Exits(1, to_lab, "may not submit"));
  EXPECT_EQ(AppNamed("1")["groups"][0], "guests");
  Output({"user", "groups", "ana", "--set", "lab,guests"});
  daemon.reset();
  ServeQueues(queues);
  Output(to_lab);
  EXPECT_EQ(Output({"user", "groups", "ana", "--none"}), "user ana is enabled, in no group\n");
  EXPECT_TRUE(Exits(1, to_lab, "may not submit"));
  Output({"audit"});
}

TEST_F(People, OneCommandShutsAPersonOut) {
  ServeQueues();
  StartAgent("n", {"--resources", "cpu=1", "--allow-users", "daemon"});
  Output(As("daemon", {"submit", "-c", "5", "--", "sh", "-c",
                       "echo $FAIRSHARE_TOKEN >> token; until [ -e go ]; do sleep 0.02; done"}));
  Output(As("daemon", {"submit", "--", "true"}));
  ASSERT_TRUE(Eventually([] { return ReadFile("token").value_or("").ends_with('\n'); }));
  const std::string of_app = files.Write("app.token", ReadFile("token").value());
  EXPECT_TRUE(Exits(1, {"user", "disable", "deamon"}, "there is no user"));
  EXPECT_THAT(Output({"user", "disable", "daemon"}),
              HasSubstr("revoked 1 token and cancelled what waited of 2 apps"));
  daemon.reset();
  ServeQueues();
  EXPECT_TRUE(Exits(1, As("daemon", {"apps"}), "revoked"));
  EXPECT_TRUE(Exits(1, {"allocations", "1", "--token-file", of_app}, "disabled"));
  EXPECT_TRUE(Exits(1, {"submit", "--user", "daemon", "--", "true"}, "is disabled"));
  EXPECT_TRUE(Exits(1, {"token", "create", "daemon"}, "is disabled"));
  work.Write("go", "");
  EXPECT_THAT(Run({"wait", "1", "2"}).out,
              ContainsRegex("cancelled: 1 succeeded.*\n.*cancelled: 0 succeeded"));
  Output({"user", "enable", "daemon"});
  Output({"token", "create", "daemon"});
}

TEST_F(People, ARestoreRevivesNoTokenAndReusesNoId) {
  Serve();
  for (const char* const user : {"ana", "ben"}) Output(As(user, {"submit", "--room-only"}));
  const std::string backup = files.PathOf("50% ?#.db");
  Output({"backup", backup});
  chmod(backup.c_str(), S_IRUSR);
  Output({"token", "revoke", "ana"});
  uint64_t last_id = std::stoull(Output(As("cy", {"submit", "--room-only"})));
  for (const bool by_hand : {false, true}) {
    daemon.reset();
    const std::string restored = files.PathOf(by_hand ? "copied" : "restored");
    if (by_hand) {
      std::filesystem::create_directory(restored);
      files.Write("copied/fairshare.db", ReadFile(backup).value());
    } else {
      Output({"restore", backup, "--data-dir", restored});
    }
    Serve({"--data-dir", restored});
    EXPECT_TRUE(Exits(1, As("ana", {"apps"}), "revoked"));
    Output(As("cy", {"apps"}));
    const uint64_t id = std::stoull(Output(As("ben", {"submit", "--room-only"})));
    EXPECT_GT(id, std::exchange(last_id, id));
  }

  daemon.reset();
  const Words restore = {"restore", backup, "--data-dir", files.PathOf("far")};
  EXPECT_TRUE(
      Exits(1, {"restore", backup, "--data-dir", files.PathOf("far"), "--tokens-from", "/nowhere"},
            "knows nothing"));
  // As on another machine.
  std::filesystem::remove_all(files.PathOf("home"));
  EXPECT_TRUE(Exits(0, restore, "Every token has been revoked"));
  Serve({"--data-dir", files.PathOf("far")});
  EXPECT_TRUE(Exits(1, As("ben", {"apps"}), "revoked"));
  Output({"apps"});
}

TEST_F(People, ABackupThatCannotBeWrittenToIsRestored) {
  Serve();
  Output({"backup", work.PathOf("monday.db")});
  chmod(work.PathOf("monday.db").c_str(), S_IRUSR);
  chmod(".", S_IRUSR | S_IXUSR);
  // Root would write there all the same.
  const std::string read_only = geteuid() == 0 ? "setpriv --bounding-set=-dac_override " : "";
  const Outcome outcome = Process({"sh", "-c", read_only + "$0 restore monday.db --data-dir $1",
                                   BINARY, files.PathOf("restored")},
                                  {"HOME=" + files.PathOf("home")})
                              .Wait();
  chmod(".", S_IRWXU);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

}  // namespace
}  // namespace fairshare
