#include "resources/resources.h"

#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "resources/kind_table.h"
#include "resources/recent_heavy.h"
#include "support/dice.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

TEST(Amounts, ReadCountsAndSizes) {
  EXPECT_EQ(ParseAmount("500m", Unit::kCount).value(), 0.5);
  EXPECT_EQ(ParseAmount(" 11.3 ", Unit::kCount).value(), 11.3);
  EXPECT_EQ(ParseAmount("512Mi", Unit::kBytes).value(), 536'870'912);
  EXPECT_EQ(ParseAmount("1.5 GiB", Unit::kBytes).value(), 1'610'612'736);
  EXPECT_EQ(ParseAmount("10G", Unit::kBytes).value(), 1e10);
  EXPECT_EQ(ParseAmount("10gb", Unit::kBytes).value(), 1e10);
  EXPECT_EQ(ParseAmount("0", Unit::kBytes).value(), 0);
  EXPECT_EQ(FormatAmount(1'610'612'736, Unit::kBytes), "1.5Gi");
  EXPECT_EQ(FormatAmount(100, Unit::kCount), "100");
}

TEST(Amounts, RefuseWhatIsAmbiguousOrOutOfRange) {
  EXPECT_TRUE(Fails(ParseAmount("4096", Unit::kBytes), "needs a unit"));
  EXPECT_TRUE(Fails(ParseAmount("512m", Unit::kBytes), "megabytes or thousandths"));
  EXPECT_TRUE(Fails(ParseAmount("8Gx", Unit::kBytes), "unknown unit"));
  EXPECT_TRUE(Fails(ParseAmount("5Ei", Unit::kBytes), "2^62"));
  EXPECT_TRUE(Fails(ParseAmount("0,5", Unit::kCount), "comma"));
  EXPECT_TRUE(Fails(ParseAmount("-1", Unit::kCount), "negative"));
  EXPECT_TRUE(Fails(ParseAmount("0.0001", Unit::kCount), "finer than"));
  EXPECT_TRUE(Fails(ParseAmount("2Gi", Unit::kCount), "not a count"));
  EXPECT_TRUE(Fails(ParseAmount("1e999", Unit::kCount), "2^62"));
  EXPECT_TRUE(Fails(ParseAmount("nan", Unit::kCount), "not a number"));
  EXPECT_TRUE(Fails(ToLaneUnits(std::nan(""), Unit::kCount), "not a number"));
}

TEST(KindTable, ConvertsBetweenNamesAndLanes) {
  const KindTable kinds;
  const Quantities quantities =
      kinds.ToQuantities(kinds.ParseList("CPU=0.5, memory=1Ki").value()).value();
  EXPECT_EQ(quantities[kCpu], 500);
  EXPECT_EQ(quantities[kMemory], 1024);
  EXPECT_EQ(kinds.Format(quantities), "cpu=0.5,memory=1Ki");
  EXPECT_TRUE(Fails(kinds.ToQuantities({{"gpus", 1}}), "did you mean \"gpu\""));
  EXPECT_TRUE(Fails(kinds.ToQuantities({{"cpu", 1}, {"CPU", 1}}), "twice"));
}

TEST(KindTable, HoldsSixteenKinds) {
  KindTable kinds;
  for (int i = kinds.size(); i < 16; ++i)
    ASSERT_TRUE(IsOk(kinds.Declare(absl::StrCat("k", i), Unit::kCount)));
  EXPECT_TRUE(Fails(kinds.Declare("more", Unit::kCount), "limit of 16"));
  EXPECT_TRUE(Fails(kinds.Declare("memory", Unit::kCount), "already in bytes"));
}

TEST(Quantities, WorkInEveryLane) {
  Quantities a;
  Quantities b;
  for (Kind kind = 0; kind < kLanes; ++kind) {
    a[kind] = kind + 100;
    b[kind] = kind;
  }
  for (Kind kind = 0; kind < kLanes; ++kind) {
    EXPECT_EQ((a + b)[kind], 2 * kind + 100);
    EXPECT_EQ((a - b)[kind], 100);
  }
  EXPECT_EQ(b.Kinds().size(), 15);
  EXPECT_TRUE(b.FitsIn(a, b.Kinds()));
  b[15] = 116;
  EXPECT_FALSE(b.FitsIn(a, b.Kinds()));
}

TEST(PortSet, AgreesWithAPlainSet) {
  Dice dice(1);
  PortSet ports;
  std::set<int> plain;
  for (int step = 0; step < 2000; ++step) {
    const int first = dice.Between(1, 60);
    const PortRange range{first, first + dice.Between(0, 8)};
    const bool adds = dice.OneIn(2);
    adds ? ports.Add(range) : ports.Remove(range);
    for (int port = range.first; port <= range.last; ++port) {
      if (adds)
        plain.insert(port);
      else
        plain.erase(port);
    }
    std::vector<PortRange> runs;
    for (const int port : plain) {
      if (runs.empty() || runs.back().last + 1 != port) runs.push_back({port, port});
      runs.back().last = port;
    }
    ASSERT_EQ(ports.ranges(), runs);
  }
}

Resources Heavy() {
  Quantities one_core;
  one_core[kCpu] = 1000;
  Resources resources(one_core);
  HeavyResources& heavy = resources.mutable_heavy();
  heavy.ports.Add({31000, 31009});
  heavy.devices["gpu0"] = 1000;
  heavy.volumes["images"] = {.bytes = 80, .holders = 1};
  heavy.reservations["root.prod"][kGpu] = 2000;
  return resources;
}

TEST(Resources, CopiesShareTheHeavyPartUntilOneWrites) {
  const Resources original = Heavy();
  Resources copy = original;
  copy += Resources(original.quantities());
  EXPECT_EQ(copy.heavy(), original.heavy());
  copy.mutable_heavy().ports.Remove({31000, 31000});
  EXPECT_NE(copy.heavy(), original.heavy());
  EXPECT_EQ(original, Heavy());
}

TEST(Resources, ASharedVolumeGoesWithItsLastHolder) {
  Resources holder;
  holder.mutable_heavy().volumes["images"] = {.bytes = 80, .holders = 1};
  const Resources two = holder + holder;
  EXPECT_EQ(two.heavy()->volumes.at("images"), (HeavyResources::Volume{.bytes = 80, .holders = 2}));
  EXPECT_EQ(two - holder, holder);
  EXPECT_EQ((two - holder - holder).heavy(), nullptr);
}

TEST(Resources, SubtractingItselfLeavesNothing) {
  Resources resources = Heavy();
  const Resources& same = resources;
  resources -= same;
  EXPECT_EQ(resources, Resources());
}

TEST(RecentHeavy, SharesOnlyWhatIsEqualAndKeepsItFromLaterWrites) {
  RecentHeavy recent;
  const auto device = [&](int64_t thousandths) {
    CopyOnWrite<HeavyResources> part;
    part.Write().devices["0"] = thousandths;
    return recent.Shared(std::move(part));
  };
  const auto first = device(1000);
  auto second = device(1000);
  EXPECT_EQ(first.get(), second.get());
  second.Write().ports.Add({1, 2});
  EXPECT_EQ(device(1000).get()->ports.size(), 0);
  EXPECT_EQ(device(500).get()->devices.begin()->second, 500);
  EXPECT_EQ(first.get()->devices.begin()->second, 1000);
}

}  // namespace
}  // namespace fairshare
