// Runs the real binary, with a home directory of its own.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "support/matchers.h"
#include "support/process.h"

namespace fairshare {

class BinaryTest : public testing::Test {
 protected:
  using Words = std::vector<std::string>;

  // Commands start here, and leave their output here, whatever account they run as.
  BinaryTest() {
    std::filesystem::current_path(work.PathOf("."));
    std::filesystem::permissions(".", std::filesystem::perms::all);
  }
  ~BinaryTest() override { std::filesystem::current_path("/"); }

  std::unique_ptr<Process> Spawn(Words arguments, Words environment = {}) const {
    arguments.insert(arguments.begin(), BINARY);
    environment.push_back("HOME=" + files.PathOf("home"));
    environment.push_back("FAIRSHARE_LOGIN_DIR=" + files.PathOf("login"));
    if (!address.empty()) environment.push_back("FAIRSHARE_SERVER=" + address);
    return std::make_unique<Process>(arguments, environment);
  }

  Outcome Run(const Words& arguments) const { return Spawn(arguments)->Wait(); }

  // Standard output of a command that must succeed.
  std::string Output(const Words& arguments) const {
    const Outcome outcome = Run(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  // A second call listens where the first did.
  void Serve(Words flags = {}) {
    flags.insert(flags.begin(), {"serve", "--listen", address.empty() ? "127.0.0.1:0" : address});
    daemon = Spawn(flags);
    address = daemon->AwaitLog("listening on ");
    ASSERT_NE(address, "") << daemon->Wait().err;
  }

  testing::AssertionResult Exits(int status, const Words& arguments,
                                 const std::string& complaint) const {
    const Outcome outcome = Run(arguments);
    if (outcome.status == status && absl::StrContains(outcome.err, complaint))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "exit status " << outcome.status << ": " << outcome.err;
  }

  ScratchDirectory files;
  ScratchDirectory work;
  std::string data = files.PathOf("home/.local/state/fairshare");
  std::unique_ptr<Process> daemon;
  std::string address;
};

}  // namespace fairshare
