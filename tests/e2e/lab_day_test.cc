// A research group's day, as ordinary Unix accounts with no tokens.
#include <sched.h>
#include <sys/mount.h>

#include "e2e/cluster_test.h"
#include "e2e/terminal.h"
#include "gmock/gmock.h"

namespace fairshare {

namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Its accounts exist only in a mount namespace of the test's own.
class LabDay : public ClusterTest {
 protected:
  void SetUp() override {
    if (geteuid() != 0 || unshare(CLONE_NEWNS) != 0) GTEST_SKIP() << "only root can make accounts";
    ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    std::filesystem::permissions(files.PathOf("."), std::filesystem::perms::others_exec,
                                 std::filesystem::perm_options::add);
    std::string accounts = ReadFile("/etc/passwd").value();
    for (const auto& [name, id] : {std::pair("ana", 61001), {"ben", 61002}}) {
      std::filesystem::create_directory(files.PathOf(std::string("home-") + name));
      ASSERT_EQ(chown(files.PathOf(std::string("home-") + name).c_str(), id, 61000), 0);
      absl::StrAppend(&accounts, name, ":x:", id, ":61000::", files.PathOf("home-"), name,
                      ":/bin/bash\n");
    }
    Bind(files.Write("passwd", accounts), "/etc/passwd");
    Bind(
        files.Write("group", ReadFile("/etc/group").value() + "lab:x:61000:\nvision:x:61003:ana\n"),
        "/etc/group");
    Bind(BINARY, files.Write("fairshare", ""));
    Serve({"--no-login", "--config", files.Write("queues.yaml", R"(
      preemption: {grace: 1s}
      queues: [{name: default}, {name: vision, submit: {groups: [vision]}, admin: {users: [ana]}, max_time_limit: 2h}])")});
    Output({"token", "create", "rack", "--role", "node", "--nodes", "n*", "--vouches", "--file",
            files.PathOf("node.token")});
    for (const char* const name : {"n1", "n2", "n3"})
      StartAgent(name, {"--resources", "cpu=2", "--token-file", files.PathOf("node.token")});
  }

  void TearDown() override {
    ClusterTest::TearDown();
    for (const std::string& path : bound_) umount2(path.c_str(), MNT_DETACH);
  }

  void Bind(const std::string& from, const std::string& to) {
    ASSERT_EQ(mount(from.c_str(), bound_.emplace_back(to).c_str(), nullptr, MS_BIND, nullptr), 0);
  }

  // A shell of that account, which has no token.
  Words ShellOf(const std::string& account, const std::string& script) const {
    return {"/usr/bin/setpriv",
            "--reuid",
            account,
            "--regid",
            "lab",
            "--init-groups",
            "env",
            "-i",
            "HOME=" + files.PathOf("home-" + account),
            "FAIRSHARE_LOGIN_DIR=" + files.PathOf("login"),
            absl::StrCat("PATH=", files.PathOf("."), ":", Variable("PATH")),
            "sh",
            "-ec",
            script};
  }

  std::string By(const std::string& account, const std::string& script, int status = 0) const {
    const Outcome outcome = Process(ShellOf(account, script)).Wait();
    EXPECT_EQ(outcome.status, status) << script << "\n" << outcome.out << outcome.err;
    return outcome.out + outcome.err;
  }

  void RunPipeline() const {
    By("ana", R"(
      printf '#!/bin/sh\r\ncat data\r\n[ $FAIRSHARE_INDEX != "$1" ] || { echo no luck >&2; exit 7; }\r\n' > trial.sh
      fairshare submit -n prepare --hold -q vision -t 1h -- sh -c 'id -un > data'
      fairshare submit -n sweep --after prepare -c 6 --labels project=x trial.sh 4
      rm trial.sh
      fairshare submit -n score --after sweep --by-index -c 6 -- true
      fairshare submit -n publish --after sweep -- true
      fairshare submit -n report --after-any sweep,score -- echo reported)");
    EXPECT_THAT(By("ana", "fairshare explain sweep"), HasSubstr("app 1 (prepare) to succeed"));
    EXPECT_EQ(Json({"queues"})["queues"][0]["pending"], 0);
  }

  void CheckPipeline() const {
    By("ana", "fairshare release prepare; fairshare wait report");
    EXPECT_THAT(By("ana", "fairshare wait sweep", 1),
                AllOf(HasSubstr("5 succeeded, 1 failed"), HasSubstr("exited with status 7"),
                      HasSubstr("| no luck")));
    EXPECT_THAT(By("ben", "fairshare explain ana/sweep"),
                AllOf(HasSubstr("index 4 on n"), Not(HasSubstr("no luck"))));
    EXPECT_THAT(By("ana", "fairshare wait score", 1),
                HasSubstr("5 succeeded, 0 failed, 1 cancelled"));
    EXPECT_THAT(By("ana", "fairshare explain publish"), HasSubstr("app 2 (sweep), which failed"));
    EXPECT_EQ(By("ana", "fairshare logs sweep --index 0"), "ana\n");
  }

  void EnterARunningJob() const {
    By("ben", "fairshare submit -n train -- sleep 600");
    Terminal shell(ShellOf("ben", "exec fairshare exec train -- bash --norc"));
    shell.Type("echo $(id -un) in $FAIRSHARE_APP\n");
    EXPECT_TRUE(shell.Shows("ben in train"));
    shell.Type("exit 3\n");
    EXPECT_EQ(shell.Wait(), 3);
    EXPECT_THAT(By("ana", "fairshare exec ben/train -- true", 1),
                HasSubstr("only \"ben\" and admins"));
    By("ben", "fairshare cancel train; ! fairshare wait train");
  }

  void RunInAnImage() const {
    if (Json({"nodes", "--labels", "containers=apptainer"})["nodes"].empty()) return;
    By("ben", R"(
      mkdir -p root/bin && cp /bin/busybox root/bin && ln -s busybox root/bin/sh && echo inside > root/marker
      umoci init --layout oci && umoci new --image oci:t && umoci insert --rootless --image oci:t root /
      apptainer -q build t.sif oci:oci:t)");
    for (const char* const image : {"t.sif", "oci:oci:t"})
      EXPECT_THAT(By("ben", absl::StrCat("fairshare run -n image --image ", image,
                                         " -- /bin/sh -c 'cat /marker data; id -u'")),
                  HasSubstr("inside\nana\n61002\n"));
  }

  void RunMpi(const std::string& library) const {
    const std::string source = SOURCE_DIR "/tests/e2e/allreduce.c";
    ASSERT_EQ(Process({"/usr/bin/env", "HOME=" + work.PathOf(""), "/usr/bin/mpicc." + library,
                       source, "-o", work.PathOf(library)})
                  .Wait()
                  .status,
              0);
    const std::string on_loopback =
        "export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo UCX_TLS=self,posix; ";
    EXPECT_THAT(
        By("ana", absl::StrCat(on_loopback, "fairshare run -n mpi --gang -c 3 --one-per-node -- ./",
                               library)),
        HasSubstr("2: world 3 sum 6\n"));
    EXPECT_THAT(
        By("ana",
           absl::StrCat(on_loopback,
                        "fairshare run -n steps --gang -c 3 --one-per-node --first-only -- sh -c "
                        "'fairshare exec $FAIRSHARE_APP_ID --all --tasks 2 -- ./",
                        library, "'")),
        HasSubstr("5: world 6 sum 21\n"));
  }

 private:
  std::vector<std::string> bound_;
};

TEST_F(LabDay, TwoAccountsWorkOnThreeAgentsAndFindItAllInHistory) {
  EXPECT_THAT(By("ana", "fairshare whoami"),
              AllOf(HasSubstr("lab, vision"), HasSubstr("root.vision"), HasSubstr("2h"),
                    Not(HasSubstr("(admin)"))));
  EXPECT_THAT(By("ben", "fairshare whoami"), Not(HasSubstr("root.vision")));
  RunPipeline();
  daemon->Signal(SIGKILL);
  daemon->Wait();
  Serve({"--no-login", "--config", files.PathOf("queues.yaml")});
  CheckPipeline();
  EnterARunningJob();
  RunInAnImage();
  RunMpi("mpich");
  if (WITH_PMIX) RunMpi("openmpi");

  daemon->Signal(SIGKILL);
  daemon->Wait();
  Serve({"--no-login", "--config", files.PathOf("queues.yaml")});
  const nlohmann::json failed = nlohmann::json::parse(
      By("ben", "fairshare history --user ana --state failed -o json"))["apps"];
  ASSERT_EQ(failed.size(), 1);
  EXPECT_EQ(failed[0]["name"], "sweep");
  EXPECT_EQ(failed[0]["exit_code"], 7);
  EXPECT_GT(failed[0]["use"]["peak_memory"], 0);
  EXPECT_EQ(Json({"history", "--name", "mpi"})["apps"][1]["nodes"].size(), 3);
  EXPECT_THAT(By("ana", "fairshare history --user ben"), HasSubstr("it was cancelled by ben"));
  EXPECT_THAT(By("ana", "fairshare events --app prepare"), HasSubstr("was released [by ana]"));
  EXPECT_EQ(Json({"usage", "--by", "user,label:project"})["usage"][1]["allocations"], 6);
}

TEST_F(LabDay, OnlyOrdinaryAccountsSignInAndOnlyWhileTheOperatorAllows) {
  EXPECT_THAT(By("daemon", "fairshare apps", 1), HasSubstr("only ordinary accounts"));
  Output({"token", "create", "ben", "--role", "admin"});
  EXPECT_THAT(By("ben", "fairshare apps", 1), HasSubstr("is an admin or a service"));
  EXPECT_THAT(By("ana", "fairshare token list", 1), HasSubstr("has the role user"));
  Output({"user", "disable", "ana"});
  EXPECT_THAT(By("ana", "fairshare apps", 1), HasSubstr("is disabled"));
  Output({"user", "enable", "ana"});
  By("ana", "fairshare apps");

  Output({"token", "revoke", "rack"});
  for (auto& [name, agent] : std::exchange(agents, {})) agent->Wait();
  for (const auto& token : Json({"token", "list"}).at("tokens").get<std::vector<nlohmann::json>>())
    EXPECT_TRUE(token["name"] != "ana" || token["revoked"]);
  Output({"token", "create", "n4", "--role", "node", "--file", files.PathOf("n4.token")});
  StartAgent("n4", {"--token-file", files.PathOf("n4.token")});
  EXPECT_THAT(By("ana", "fairshare apps", 1), HasSubstr("not made with --vouches"));
  agents.clear();
  daemon->Signal(SIGTERM);
  daemon->Wait();
  Serve();
  EXPECT_THAT(By("ana", "fairshare whoami"), HasSubstr("as a Unix account of"));
}

}  // namespace

}  // namespace fairshare
