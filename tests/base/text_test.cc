#include "base/text.h"

#include "base/duration.h"
#include "base/files.h"
#include "base/queue_path.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

TEST(Text, NamesMayBeAnyLanguageButNotDriveATerminal) {
  EXPECT_TRUE(IsOk(CheckName("the name", "équipe 研究")));
  EXPECT_TRUE(Fails(CheckName("the name", ""), "the name is empty"));
  EXPECT_TRUE(Fails(CheckName("the name", std::string(254, 'x')), "limit of 253 bytes"));
  for (const char* name : {"a\x1b[2J", "a\nb", "a\xc2\x9b", "a\xff", "a\xed\xa0\x80"}) {
    EXPECT_TRUE(Fails(CheckName("the name", name), "control character"));
  }
  EXPECT_EQ(Printable("a\x1b[2J"), "a\\x1b[2J");
  EXPECT_EQ(Printable("équipe"), "équipe");
}

TEST(Text, Utf8HasNoSurrogatesOverlongFormsOrLooseBytes) {
  for (const char* text : {"", "équipe 研究", "\xef\xbf\xbf", "\xf4\x8f\xbf\xbf"})
    EXPECT_TRUE(IsUtf8(text)) << Printable(text);
  for (const char* text :
       {"\x80", "a\xc3", "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"})
    EXPECT_FALSE(IsUtf8(text)) << Printable(text);
  EXPECT_TRUE(IsUtf8({"a\0b", 3}));
  EXPECT_FALSE(IsUtf8({"a\0\xff", 3}));
}

TEST(Text, SuggestsTheNearestWord) {
  const std::vector<std::string> known = {"cpu", "memory", "disk", "gpu"};
  EXPECT_EQ(Suggestion("memroy", known), "; did you mean \"memory\"?");
  EXPECT_EQ(Suggestion("mem", known), "; did you mean \"memory\"?");
  EXPECT_EQ(Suggestion("GPUs", known), "; did you mean \"gpu\"?");
}

TEST(Durations, ReadAsPeopleWriteThem) {
  EXPECT_EQ(ParseDuration("90s").value(), absl::Seconds(90));
  EXPECT_EQ(ParseDuration("1h30m").value(), absl::Minutes(90));
  EXPECT_EQ(ParseDuration("1H 30 min").value(), absl::Minutes(90));
  EXPECT_EQ(ParseDuration("7 days").value(), absl::Hours(168));
  EXPECT_EQ(ParseDuration("1.5s").value(), absl::Milliseconds(1500));
  EXPECT_EQ(ParseDuration("250ms").value(), absl::Milliseconds(250));
  EXPECT_EQ(ParseDuration("0").value(), absl::ZeroDuration());
  EXPECT_EQ(DurationText(absl::Seconds(5400)), "1h30m");
}

TEST(Durations, RefuseWhatIsAmbiguous) {
  for (const char* text : {"", "30", "1h30", "1:30", "1,5h", "inf", "3 fortnights"}) {
    EXPECT_TRUE(Fails(ParseDuration(text), "is not a duration"));
  }
  EXPECT_TRUE(Fails(ParseDuration("-5s"), "negative"));
  EXPECT_TRUE(Fails(ParseDuration("99999999999999d"), "limit"));
}

TEST(Files, ErrorsNameTheCause) {
  EXPECT_TRUE(Fails(ReadFile("/no/such/file"), "No such file"));
  EXPECT_TRUE(Fails(ReadFile("/"), "Is a directory"));
  EXPECT_TRUE(Fails(ReadFile("/dev/zero"), "limit of 64 MiB"));
}

TEST(QueuePaths, GoByWholeLevelsInAnyLetterCase) {
  EXPECT_TRUE(IsUnder("root.Lab.x", "root.lab"));
  EXPECT_TRUE(IsUnder("root.lab", "root.lab"));
  EXPECT_FALSE(IsUnder("root.labs", "root.lab"));
  EXPECT_EQ(FromRoot("roots.a"), "root.roots.a");
  EXPECT_EQ(FromRoot("Root.a"), "Root.a");
  EXPECT_EQ(FromRoot("root"), "root");
}

}  // namespace
}  // namespace fairshare
