// Public files, which are not part of the project.
#include <filesystem>

#include "base/files.h"
#include "config/import_test.h"

namespace fairshare {
namespace {

TEST(ImportSamples, WhatItsOwnSchedulerLoadsImportsAndTheRestHaveALineAndACause) {
  const std::filesystem::path samples = SOURCE_DIR "/../shared/samples";
  if (!std::filesystem::exists(samples)) GTEST_SKIP() << "there are no samples";
  const std::map<std::string, std::string> refused = {
      {"min-equals-max.xml",
       ":38: <defaultQueueSchedulingPolicy>: the default policy cannot be fifo"},
      {"old-rule-syntax.xml", ":26: <specified>: a placement rule needs a name"},
      {"core-limits.yaml", "needs a limit for a named group before it"},
      {"shim-2019.yaml", ":8:11: resources: the root queue cannot have any"}};
  int count = 0;
  for (const char* const peer : {"yarn", "yunikorn"}) {
    for (const auto& entry : std::filesystem::directory_iterator(samples / peer)) {
      const std::string name = entry.path().filename();
      const auto imported = Import({name, ReadFile(entry.path()).value()});
      EXPECT_TRUE(refused.contains(name) ? Fails(imported, refused.at(name)) : IsOk(imported))
          << name;
      EXPECT_TRUE(Fails(ReadQueueFile(entry.path()), "fairshare config import"));
      ++count;
    }
  }
  EXPECT_GT(count, refused.size());
}

}  // namespace
}  // namespace fairshare
