// Gives each fuzz target its seeds and its past failures, with no fuzzer.
#include <filesystem>

#include "base/files.h"
#include "fuzz/lines.h"
#include "fuzz/targets.h"
#include "support/matchers.h"

namespace fairshare::fuzz {
namespace {

using FuzzTarget = testing::TestWithParam<Target>;

TEST_P(FuzzTarget, KeepsItsPromisesOnItsSeedsAndPastFailures) {
  const Target& target = GetParam();
  int inputs = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(
           SOURCE_DIR "/tests/fuzz/inputs/" + target.name,
           std::filesystem::directory_options::follow_directory_symlink)) {
    if (file.is_directory()) continue;
    ++inputs;
    const std::string input = ReadFile(file.path()).value();
    EXPECT_TRUE(IsOk(target.run(input))) << file.path();
    // A renamed field must not quietly turn a seed into noise.
    if (target.words != nullptr && file.path().extension() != ".bin") {
      EXPECT_TRUE(IsOk(ParseLines(target.words(), input))) << file.path();
    }
  }
  EXPECT_GT(inputs, 0);
}

INSTANTIATE_TEST_SUITE_P(, FuzzTarget, testing::ValuesIn(Targets()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace fairshare::fuzz
