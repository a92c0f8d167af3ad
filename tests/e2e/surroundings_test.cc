// What a command is given, and how it is told to stop.
#include <sys/stat.h>

#include "e2e/cluster_test.h"

namespace fairshare {
namespace {

using Surroundings = ClusterTest;
using testing::HasSubstr;

TEST_F(Surroundings, ACommandThatCannotEnterItsDirectoryFailsAndSaysWhy) {
  ServeQueues();
  const std::string gone = files.PathOf("gone");
  std::filesystem::create_directory(gone);
  std::filesystem::current_path(gone);
  Output(Script({"submit"}, "echo > $0/ran"));
  std::filesystem::current_path(work.PathOf("."));
  std::filesystem::remove(gone);
  StartThreeAgents();
  EXPECT_TRUE(Exits(126, {"attach", "1"}, "cannot enter the directory " + gone));
  EXPECT_EQ(Text("ran"), "");
}

TEST_F(Surroundings, WorkIsSteeredRoundANodeThatRefusesIt) {
  ServeQueues();
  StartAgent("bad", {"--resources", "cpu=2"});
  StartAgent("good", {"--resources", "cpu=2", "--allow-users", "daemon"});
  Output(As("daemon", {"submit", "-c", "20", "--", "sh", "-c", "test $FAIRSHARE_ATTEMPT = 1"}));
  Output({"wait", "1"});
  EXPECT_THAT(Output({"events"}),
              testing::ContainsRegex("node bad did not start: .*--allow-users"));
  EXPECT_EQ(Json({"usage"})["usage"][0]["allocations"], 20);
}

constexpr const char* kTrainer = R"(
import os, signal, subprocess, sys, time
loader = subprocess.Popen(["sleep", "100"])
def save(*_):
    time.sleep(0.3)
    print("saving", flush=True)
    with open(sys.argv[1] + "/saved", "w") as out:
        print("loader", "lives" if loader.poll() is None else "died", file=out)
    loader.kill()
    os._exit(0)
signal.signal(signal.SIGTERM, save)
with open(sys.argv[1] + "/began", "w") as out:
    print(file=out)
time.sleep(100)
)";

TEST_F(Surroundings, ASignalReachesTheWorkerThroughAnyWrapperAndSparesItsHelpers) {
  ServeQueues("{preemption: {grace: 30s}, queues: [{name: default}]}");
  StartAgent("n");
  const std::string trainer = "/usr/bin/python3 " + files.Write("train.py", kTrainer) + " $0";
  int app = 0;
  for (const std::string& line :
       {"exec " + trainer, trainer + "; true", "trap : TERM; " + trainer + "; true",
        trainer + " | cat", "echo | xargs " + trainer + " & wait"}) {
    for (const char* const name : {"began", "saved"}) files.Write(name, "");
    Output(Script({"submit"}, line));
    ASSERT_TRUE(Appears("began"));
    Output({"cancel", absl::StrCat(++app)});
    Run({"wait", absl::StrCat(app)});
    EXPECT_EQ(Text("saved"), "loader lives\n") << line;
  }
}

TEST_F(Surroundings, AHangupLeavesARunGoingAndAttachReturnsToIt) {
  ServeQueues();
  StartAgent("n");
  const auto run = Spawn(Script(
      {"run"}, std::string("echo before; echo > $0/began; ") + kUntilGo + "echo after; exit 5"));
  ASSERT_TRUE(Appears("began"));
  run->Signal(SIGHUP);
  EXPECT_THAT(run->Wait().err, HasSubstr("fairshare attach 1"));
  files.Write("go", "");
  const Outcome back = Run({"attach", "1"});
  EXPECT_EQ(std::pair(back.status, back.out), std::pair(5, std::string("before\nafter\n")));
}

TEST_F(Surroundings, RerunHasTheFirstRunsEnvironmentOrRefuses) {
  ServeQueues();
  StartAgent("n");
  const auto with = [&](const std::string& rate, const Words& arguments) {
    return Spawn(arguments, {"RATE=" + rate})->Wait();
  };
  with("1", Script({"run"}, "echo $RATE; test -e $0/go"));
  daemon.reset();
  ServeQueues();
  files.Write("go", "");
  EXPECT_EQ(with("2", {"rerun", "1"}).status, 0);
  EXPECT_EQ(Output({"attach", "2"}), "1\n");
  // That one has succeeded, so its environment is gone.
  EXPECT_THAT(with("2", {"rerun", "2", "--index", "0"}).err, HasSubstr("is not the same"));
  EXPECT_EQ(with("1", {"rerun", "2", "--index", "0"}).status, 0);
  EXPECT_EQ(with("2", {"rerun", "2", "--index", "0", "--new-environment"}).status, 0);
  EXPECT_EQ(Output({"attach", "4"}), "2\n");
}

TEST_F(Surroundings, AnAdminsEnvironmentIsNotHandedToTheUser) {
  ServeQueues();
  StartAgent("n", {"--allow-users", "daemon"});
  const Words print = {
      "run", "--user", "daemon", "--env", "GIVEN=yes", "--", "sh", "-c", "echo $SECRET/$GIVEN"};
  EXPECT_EQ(Spawn(print, {"SECRET=x"})->Wait().out, "/yes\n");
  EXPECT_EQ(Spawn(As("daemon", print), {"SECRET=x"})->Wait().out, "x/yes\n");
}

// The second GPU has the first file, and the third is cut into two instances.
constexpr const char* kNvidiaSmi = R"sh(#!/bin/sh
case $1 in
-L) printf '%s\n' 'GPU 0: Big (UUID: GPU-a)' 'GPU 1: Small (UUID: GPU-b)' 'GPU 2: Big (UUID: GPU-c)' \
  '  MIG 3g.20gb     Device  0: (UUID: MIG-x)' '  MIG 1g.5gb      Device  1: (UUID: MIG-y)' ;;
-q) slice() { echo "<mig_device><gpu_instance_id>$1</gpu_instance_id><compute_instance_id>0</compute_instance_id></mig_device>"; }
  echo "<nvidia_smi_log><gpu><uuid>GPU-a</uuid><minor_number>1</minor_number></gpu>
  <gpu><uuid>GPU-b</uuid><minor_number>0</minor_number></gpu>
  <gpu><uuid>GPU-c</uuid><minor_number>2</minor_number><mig_devices>$(slice 1) $(slice 7)</mig_devices></gpu></nvidia_smi_log>" ;;
*) printf '%s\n' '0, Big' '1, Small' '2, Big' ;;
esac
)sh";

// In a namespace of its own, with devices that only give zeros.
constexpr const char* kMachineWithGpus = R"(set -e
mount -t tmpfs none /dev; mkdir /dev/nvidia-caps; mknod -m 666 /dev/null c 1 3; mknod -m 666 /dev/urandom c 1 9
for name in zero nvidia0 nvidia1 nvidia2 nvidia-caps/nvidia-cap12 nvidia-caps/nvidia-cap66; do mknod -m 666 /dev/$name c 1 5; done
mount -t tmpfs none /proc/driver; mkdir /proc/driver/nvidia-caps
printf 'gpu2/gi1/access 12\ngpu2/gi7/access 66\n' > /proc/driver/nvidia-caps/mig-minors
PATH=$1:$PATH exec $0 agent --name n --data-dir $1/n --resources cpu=4)";

TEST_F(Surroundings, ACommandCanOpenOnlyItsOwnGpusAndGetsTheModelThatItAsksFor) {
  if (Process({"unshare", "--mount", "mount", "-t", "tmpfs", "none", "/proc/driver"})
          .Wait()
          .status != 0)
    GTEST_SKIP() << "it needs a namespace";
  ServeQueues();
  chmod(files.Write("nvidia-smi", kNvidiaSmi).c_str(), S_IRWXU);
  agents["n"] = std::make_unique<Process>(
      Words{"unshare", "--mount", "sh", "-c", kMachineWithGpus, BINARY, files.PathOf(".")},
      Words{"HOME=" + files.PathOf("home")});
  ASSERT_NE(agents["n"]->AwaitLog("has joined"), "") << agents["n"]->Wait().err;
  EXPECT_THAT(Output({"nodes"}), HasSubstr("GPUs: Big, Small, Big MIG 3g.20gb, Big MIG 1g.5gb"));
  const auto seen = [&](Words flags) {
    flags.insert(flags.begin(), "run");
    return Output(
        Script(flags,
               "[ ${RANK:-1} = 1 ] || exit 0; cd /dev; echo [$CUDA_VISIBLE_DEVICES] $(for file in "
               "nvidia? nvidia-caps/*; do head -c 1 $file >null 2>&1 && echo ${file#*/}; done)"));
  };
  EXPECT_EQ(seen({}), "[]\n");
  EXPECT_EQ(seen({"-r", "gpu=1", "--selector", "gpu_model=Big"}), "[0] nvidia1\n");
  EXPECT_EQ(seen({"-r", "gpu=1", "--selector", "gpu_model=Small"}), "[0] nvidia0\n");
  EXPECT_EQ(seen({"-r", "gpu=1", "--selector", "gpu_model=Big MIG 1g.5gb"}),
            "[MIG-y] nvidia2 nvidia-cap66\n");
  EXPECT_EQ(seen({"-r", "gpu=1", "--gang", "-c", "2"}), "1: [1] nvidia0 nvidia1\n");
}

}  // namespace
}  // namespace fairshare
