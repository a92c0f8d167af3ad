#include "e2e/binary_test.h"

namespace fairshare {
namespace {

class ImportCommand : public BinaryTest {};

TEST_F(ImportCommand, IsNamedByOthersAndMakesAFileThatTheyTake) {
  const std::string xml =
      files.Write("fair.xml", "<allocations>\n<queue name='a'><odd/></queue></allocations>");
  EXPECT_TRUE(Exits(1, {"config", "check", xml}, "`fairshare config import " + xml));
  EXPECT_TRUE(Exits(1, {"serve", "--listen", "127.0.0.1:0", "--config", xml}, "config import"));
  EXPECT_TRUE(Exits(1, {"config", "import", xml, "--partition", "a"}, "are for YuniKorn"));
  const Outcome imported = Run({"config", "import", xml});
  EXPECT_THAT(imported.err,
              testing::HasSubstr("warning: " + xml + ":2: root.a: <odd> is left out"));
  EXPECT_THAT(imported.out, testing::HasSubstr("  - name: a\n    # line 2: <odd> is left out"));
  EXPECT_TRUE(Exits(0, {"config", "check", files.Write("queues.yaml", imported.out)}, "3 queues"));
}

}  // namespace
}  // namespace fairshare
