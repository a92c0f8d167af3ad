#include <filesystem>

#include "absl/strings/str_split.h"
#include "e2e/binary_test.h"

namespace fairshare {
namespace {

class Manual : public BinaryTest {
 protected:
  // What each line becomes when Tab is pressed at its end, in the scratch directory.
  Words AfterTab(const std::string& shell, const Words& lines) const {
    constexpr const char* kScript = SOURCE_DIR "/tests/e2e/press_tab.zsh";
    constexpr const char* kCompletions = SOURCE_DIR "/config/completion";
    const std::string path =
        "PATH=" + std::filesystem::path(BINARY).parent_path().string() + ":/usr/bin:/bin";
    Words call = {"/usr/bin/env", "-C",  files.PathOf(""), path,  "timeout",
                  "60",           "zsh", kScript,          shell, kCompletions};
    call.insert(call.end(), lines.begin(), lines.end());
    const Outcome outcome = Process(call, {"HOME=" + files.PathOf("")}).Wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return absl::StrSplit(outcome.out, '\n', absl::SkipEmpty());
  }
};

TEST_F(Manual, GroffRendersCommandsFlagsAndExamplesWithNoWarning) {
  const std::string page = files.Write("fairshare.1", Output({"__manual", "2030-01-31"}));
  const Outcome shown =
      Process({"/usr/bin/groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page}).Wait();
  EXPECT_EQ(shown.err, "");
  for (const char* const part :
       {"2030-01-31", "Exit status: 0 done", "fairshare node drain [OPTIONS] NODE...",
        "--listen ADDR (default 127.0.0.1:7411)", "--server ADDR (or $FAIRSHARE_SERVER)",
        "Common options: --output, --server,", "--selector 'model=A100|H100'"}) {
    EXPECT_THAT(shown.out, testing::HasSubstr(part));
  }
  EXPECT_THAT(shown.out, testing::Not(testing::HasSubstr("__")));
}

TEST_F(Manual, ShellsCompleteCommandsFlagsAndValues) {
  files.Write("queues.yaml", "");
  for (const char* const shell : {"bash", "zsh"}) {
    EXPECT_THAT(
        AfterTab(shell, {"fairshare simu", "fairshare config che", "fairshare node drain n1 --dea",
                         "fairshare apps -o js", "fairshare apps --output=ya",
                         "fairshare serve --config que", "fairshare config check que",
                         "fairshare cancel que", "fairshare run -- whoam", "fairshare __"}),
        testing::ElementsAre("fairshare simulate", "fairshare config check",
                             testing::StartsWith("fairshare node drain n1 --deadline"),
                             "fairshare apps -o json", "fairshare apps --output=yaml",
                             "fairshare serve --config queues.yaml",
                             "fairshare config check queues.yaml", "fairshare cancel que",
                             "fairshare run -- whoami", "fairshare __"))
        << shell;
  }
}

TEST_F(Manual, ItsOwnCommandsAreNeitherListedNorSuggested) {
  EXPECT_THAT(Output({"--help"}), testing::Not(testing::HasSubstr("__")));
  EXPECT_THAT(Run({"manual"}).err, testing::AllOf(testing::HasSubstr("did you mean"),
                                                  testing::Not(testing::HasSubstr("__"))));
}

}  // namespace
}  // namespace fairshare
