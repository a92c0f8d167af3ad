#include "store/etcd/etcd_store.h"

#include <csignal>
#include <thread>

#include "absl/time/clock.h"
#include "api/standby.h"
#include "store/replica.h"
#include "support/dice.h"
#include "support/etcd_cluster.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

class OnEtcd : public testing::Test {
 protected:
  static bool Never() { return false; }

  etcd::v1::Entries Keys(const std::string& below) {
    etcd::v1::Range range;
    range.set_key(client.Key(below));
    range.set_range_end(client.Key(below + "~"));
    return client.Read(range, Never).value();
  }

  // As when its lease runs out while its own clock stands still.
  void DeposeUnawares() {
    etcd::v1::Transaction transaction;
    transaction.add_on_success()->mutable_erase()->set_key(client.Key("election/leader"));
    ASSERT_TRUE(IsOk(client.Transact(transaction, Never)));
  }

  EtcdCluster etcd;
  EtcdClient client{{.members = etcd.members(), .lease = absl::Seconds(60)}};
  EtcdStore leader{client};
  EtcdStore other{client};
};

TEST_F(OnEtcd, OneLeadsAtATimeAndTermsRise) {
  ASSERT_TRUE(IsOk(leader.Campaign("a:1")));
  EXPECT_EQ(LeaderNamedBy(other.Campaign("b:1")), "a:1");
  leader.leadership().Resign();
  ASSERT_TRUE(IsOk(other.Campaign("b:1")));
  EXPECT_GT(other.leadership().term(), leader.leadership().term());
  EXPECT_TRUE(Fails(leader.Put("key", "late"), "handed over"));

  EtcdClient elsewhere({.members = etcd.members(), .prefix = "/fairshare-2/"});
  EXPECT_TRUE(IsOk(EtcdStore(elsewhere).Campaign("c:1")));
}

TEST_F(OnEtcd, ADeposedLeaderThatDoesNotKnowItCanNeitherWriteNorErase) {
  for (const bool erases : {false, true}) {
    EtcdStore deposed(client);
    EtcdStore next(client);
    ASSERT_TRUE(IsOk(deposed.Campaign("a:1")));
    DeposeUnawares();
    ASSERT_TRUE(IsOk(next.Campaign("b:1")));
    ASSERT_TRUE(IsOk(next.Put("key", "new")));
    ASSERT_TRUE(IsOk(deposed.leadership().CheckHeld()));
    EXPECT_TRUE(
        Fails(erases ? deposed.EraseSome("a", "z", false).status() : deposed.Put("key", "old"),
              "no longer the leader"));
    EXPECT_FALSE(deposed.leadership().CheckHeld().ok());
    EXPECT_EQ(next.Read("a", "z").value().at(0).value, "new");
  }
}

TEST_F(OnEtcd, AWriteWhoseAnswerIsLateIsSentAgainAndCountsOnce) {
  ASSERT_TRUE(IsOk(leader.Campaign("a:1")));
  etcd.Signal(SIGSTOP);
  const std::jthread wake([&] {
    absl::SleepFor(absl::Milliseconds(1500));
    etcd.Signal(SIGCONT);
  });
  EXPECT_TRUE(IsOk(leader.Put("key", "first")));
  EXPECT_TRUE(IsOk(leader.Put("key", "second")));
  EXPECT_EQ(leader.Read("a", "z").value().at(0).value, "second");
  store::v1::Fence fence;
  std::ignore = fence.ParseFromString(Keys("election/fence").entries(0).value());
  EXPECT_EQ(fence.writes(), 2);
}

TEST_F(OnEtcd, AValueAboveEtcdsLimitIsKeptWholeAndErasedWhole) {
  ASSERT_TRUE(IsOk(leader.Campaign("a:1")));
  std::string value;
  while (value.size() < 5'000'000) absl::StrAppend(&value, value.size(), " ");
  ASSERT_TRUE(IsOk(leader.Put("k1", value)));
  ASSERT_TRUE(IsOk(leader.Put("k2", value + "more")));
  EXPECT_TRUE(other.Read("k1", "k2").value().at(0).value == value);
  EXPECT_TRUE(leader.EraseSome("k1", "k2", /*scrub=*/true).value());
  EXPECT_FALSE(leader.EraseSome("k1", "k2", /*scrub=*/true).value());
  EXPECT_EQ(Keys("pieces/k1").entries_size(), 0);
  EXPECT_TRUE(other.Read("k", "l").value().at(0).value == value + "more");
  // The history up to the erasure has gone too.
  EXPECT_TRUE(Fails(client.Compact(2), "has been compacted"));
}

TEST_F(OnEtcd, ANewerFormatIsRefused) {
  store::v1::Fence fence;
  fence.set_format_version(99);
  etcd::v1::Transaction transaction;
  AddPut(transaction, client.Key("election/fence"), fence.SerializeAsString());
  ASSERT_TRUE(IsOk(client.Transact(transaction, Never)));
  EXPECT_TRUE(Fails(leader.Campaign("a:1"), "format version 99"));
}

TEST_F(OnEtcd, AReplicaFollowsThroughCompactionsHoweverFarItLags) {
  ASSERT_TRUE(IsOk(leader.Campaign("a:1")));
  const auto ignore = [](const RecordKey& /*key*/, absl::string_view /*value*/) {
    return absl::OkStatus();
  };
  Journal written(leader);
  ASSERT_TRUE(IsOk(written.Load(ignore)));
  Journal followed(other);
  Replica replica(followed);
  Dice dice(1);
  std::map<uint64_t, std::string> expected;
  for (int step = 0; step < 300; ++step) {
    const RecordKey key{RecordKind::kToken, dice.Below(20)};
    std::string records;
    if (dice.OneIn(3)) {
      AppendDelete(records, key);
      expected.erase(key.id);
    } else {
      store::v1::Token token;
      token.set_hash(expected[key.id] = absl::StrCat(step));
      AppendPut(records, key, token);
    }
    ASSERT_TRUE(IsOk(written.Append(records)));
    ASSERT_TRUE(IsOk(dice.OneIn(10) ? written.Compact() : absl::OkStatus()));
    if (!dice.OneIn(4)) continue;
    ASSERT_TRUE(IsOk(replica.CatchUp()));
    std::multiset<std::string> found;
    std::multiset<std::string> wanted;
    const Stored stored = replica.ReadTokens().value();
    for (const store::v1::Token& token : stored.tokens) found.insert(token.hash());
    for (const auto& [id, hash] : expected) wanted.insert(hash);
    ASSERT_EQ(found, wanted) << "step " << step;
    ASSERT_EQ(followed.last(), written.last());
  }
  ASSERT_TRUE(IsOk(written.Compact()));
  EXPECT_EQ(Keys("entries/").entries_size(), 2);
}

}  // namespace
}  // namespace fairshare
